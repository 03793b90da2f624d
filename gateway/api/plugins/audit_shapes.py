"""What the audit routes answer, for the OpenAPI file. The Chinese names are those of dsh-memory-v2."""

from pydantic import BaseModel, Field

from gateway.api.shapes import NextCursor
from gateway.core.records import Outcome, Usage


class AuditError(BaseModel):
    ok: bool
    message: str


class Stats(BaseModel):
    count: int = Field(alias="条数", description="Memories in use.")
    by_collection: dict[str, int] = Field(alias="各类数量", description="The same, by kind.")
    candidates: int = Field(alias="候选数", description="Attempts to change memories.")


class AuditedCandidate(BaseModel):
    id: str
    type: str = Field(alias="类型", description="事实 for a new memory, 更新 for a change.")
    text: str
    source: str = Field(alias="来源")
    confidence: float = Field(alias="置信度")
    created_at: str
    state: str = Field(alias="状态", description="已转正 (applied), 待审批 (pending) or 已拒绝 (refused).")
    stored_id: str | None = Field(alias="落库id")
    stored_collection: str | None = Field(alias="落库类别")
    entities: list[str] = Field(default=[], alias="实体", description="Only for a new memory.")
    change: str = Field(default="", alias="动作", description="Only for a change.")
    cause: str = Field(default="", alias="原因", description="Only for a change.")
    action: str
    origin: str
    outcome: Outcome
    reason: str
    sessions: list[str]
    workspace: str
    ids: list[str]


class AuditedCandidates(BaseModel):
    count: int = Field(alias="条数")
    candidates: list[AuditedCandidate] = Field(alias="候选")
    next_cursor: NextCursor


class Score(BaseModel):
    id: str
    score: float


class AuditedReceipt(BaseModel):
    id: str
    created_at: str
    recalled: list[Score]
    passed_over: list[Score]
    sessions: list[str]
    workspace: str
    agent: str
    upstream: str
    turn: str | None
    profile: list[str]
    chars: int
    tool_calls: list[str]
    rounds: list[Usage]
    notes: list[str]


class AuditedReceipts(BaseModel):
    count: int = Field(alias="条数")
    receipts: list[AuditedReceipt]
    next_cursor: NextCursor
