"""Changes worked out on top of the catalog, before anything is written."""

from collections import ChainMap
from dataclasses import replace
from typing import Any

from gateway.core.lifetimes import is_expired, is_valid
from gateway.core.projects import is_story
from gateway.core.records import Kind, Memory, Scope, Turn, is_id, new_id
from gateway.memory.caches import ContentKey, content_key, first_version, newest_version
from gateway.memory.withdraw.silencing import Silencer
from gateway.memory.write.changes import Author, Change, Draft, Effect, Refusal

CLAIM_ORIGIN = "claim"  # a version made up to stand for what only turns had said
_LABELS = ("tags", "entities", "aliases")


class Revision:
    def __init__(
        self,
        memories: ChainMap[str, Memory],
        by_content: ChainMap[ContentKey, str],
        silencer: Silencer,
        author: Author,
        now: float,
    ) -> None:
        self.memories = memories.new_child()
        self.by_content = by_content.new_child()
        self.silencer = silencer
        self.author = author
        self.now = now
        self.effects: list[Effect] = []

    @property
    def changed(self) -> list[Memory]:
        return list(self.memories.maps[0].values())

    def stage(self, change: Change) -> None:
        if change.memory is not None:
            self._adopt(change.memory)
            return
        targets = self._targets(change)
        if targets is None:
            return
        if change.draft is not None:
            self._write(change, change.draft, [each for each in targets if isinstance(each, Memory)])
        elif change.action == "forget":
            for target in targets:
                self._forget(target)
        elif change.action == "retract":
            for memory in (each for each in targets if isinstance(each, Memory)):
                self.put(replace(memory, status="forgotten"))
                self.effects.append(Effect("forgotten", memory.id))
        else:
            for target in targets:
                self._restore(target)

    def put(self, memory: Memory) -> None:
        self.memories[memory.id] = memory
        if memory.status == "active":
            self.by_content[content_key(memory)] = memory.id

    @property
    def _is_in_character(self) -> bool:
        """Whether a role-play's model writes. What it saves holds only there, and it can change nothing else."""
        return self.author.by_model and is_story(self.author.view.workspace)

    @property
    def _is_by_hand(self) -> bool:
        return self.author.provenance.author == "person" and not (self.author.by_model or self.author.is_import)

    def _may_change(self, record: Memory | Turn) -> bool:
        return not self._is_in_character or is_story(record.workspace)

    def _twin(self, memory: Memory) -> Memory | None:
        """Return the memory that says the same in the same scope, under any name of its project."""
        (scope, workspace, text), projects = content_key(memory), self.author.view.projects
        ids = (self.by_content.get((scope, name, text), "") for name in projects.names(workspace))
        return next((twin for twin in map(self.memories.get, ids) if twin and is_valid(twin, self.now)), None)

    def _reaches_further(self, twin: Memory) -> bool:
        """Whether saying it again frees a memory from where it was first saved, or makes a model's the person's."""
        authors = (twin.provenance.author, self.author.provenance.author)
        return authors == ("model", "person") or not self.author.view.sees_memory(twin)

    def _targets(self, change: Change) -> list[Memory | Turn] | None:
        """Find the records that a change aims at. None if a batch step has no single one, which is no error."""
        view = self.author.view
        if not change.optional:
            named = [self._record(id, turns=change.draft is None) for id in change.targets]
            if not all(map(self._may_change, named)):
                raise Refusal("invalid", "a role-play cannot change what holds outside it")
            return named
        pool = map(self.memories.get, change.targets) if change.targets else self.memories.values()
        found: list[Memory | Turn] = [
            memory
            for memory in pool
            if memory and memory.status == "active" and memory.scope == change.within
            if view.sees_memory(memory) and self._may_change(memory) and change.containing in memory.content
        ]
        if len(found) != 1:
            self.effects.append(Effect("ambiguous" if found else "missing"))
            return None
        return found

    def _record(self, id: str, *, turns: bool) -> Memory | Turn:
        if (memory := self.memories.get(id)) and self.author.view.sees_memory(memory):
            return memory
        if turns and (turn := self.silencer.turn(id)) and self.author.view.sees_turn(turn):
            return turn
        raise Refusal("not-found", f"no memory{' or turn' if turns else ''} has the id {id if is_id(id) else 'given'}")

    def _adopt(self, memory: Memory) -> None:
        known = self.memories.get(memory.id) or (self._twin(memory) if memory.status == "active" else None)
        if known is None:
            # One from our own lossless export keeps its provenance.
            self.put(memory if memory.provenance.author else replace(memory, provenance=self.author.provenance))
        self.effects.append(Effect("duplicate", known.id) if known else Effect("added", memory.id))

    def _write(self, change: Change, draft: Draft, targets: list[Memory]) -> None:
        new = self._drafted(draft, targets[0] if targets else None)
        if change.action == "correct":
            new = replace(new, tags=tuple(dict.fromkeys((*new.tags, "correction"))), opposite=True)
        twin = self._twin(new)
        if stale := [each for each in targets if each.status != "active"]:
            if twin and all(each.superseded_by == twin.id for each in stale):  # a retry
                self.effects.append(Effect("duplicate", twin.id))
                return
            newest = newest_version(self.memories, stale[0])
            hint = f"; its current version is {newest.id}" if newest.status == "active" else ""
            raise Refusal("invalid", f"{stale[0].id} is already {stale[0].status}{hint}")
        if twin and twin not in targets and change.action == "write" and self._is_by_hand:
            if targets:
                self.put(twin := replace(twin, **_joined_labels(twin, new)))
            elif _adds_to(draft, twin):
                targets, new = [twin], self._drafted(replace(draft, **_joined_labels(twin, new)), twin)
        if change.claim and not targets:
            targets = self._stand_in(change.claim, new, twin)
        if twin and not targets and self._reaches_further(twin):
            self.put(replace(twin, confirmed=self.now, provenance=self.author.provenance))
            self.effects.append(Effect("confirmed", twin.id))
        elif twin and not targets and not is_expired(twin, self.now):
            self.effects.append(Effect("duplicate", twin.id))
        elif twin and (not targets or (targets == [twin] and _restates(new, twin))):
            old = twin if draft.inherits_lifetime else draft
            lifetime = {"ttl": draft.ttl or old.ttl, "valid_until": draft.valid_until or old.valid_until}
            self.put(replace(twin, confirmed=self.now, **lifetime))  # type: ignore[arg-type]
            self.effects.append(Effect("confirmed", twin.id))
        elif twin and twin not in targets:
            self._supersede(targets, twin, silence=change.action != "merge")
        else:
            if targets:
                new = replace(new, supersedes=targets[0].id, version=targets[0].version + 1)
            self._add(new)
            self._supersede(targets, new, silence=change.action != "merge")

    def _drafted(self, draft: Draft, old: Memory | None) -> Memory:
        workspace = old.workspace if old and old.workspace else self.author.view.workspace
        scope, kind = placement(replace(draft, scope="workspace") if self._is_in_character else draft, old, workspace)
        is_unbacked = self.author.backing is not None and not self.author.backing.state(draft.content)
        if is_unbacked and scope == "global" and not (draft.scope or old):
            scope = "workspace"  # with the other requests that have none, and out of the projects
        for id in draft.conflicts:
            self._record(id, turns=False)
        blank = old or Memory(id="", time=0, content="")
        if not draft.inherits_lifetime:
            blank = replace(blank, ttl=None, valid_until=None)
        # An entity that the new text dropped may be the very thing that was wrong.
        entities = tuple(each for each in blank.entities if each.casefold() in draft.content.casefold())
        reworded = draft.content != blank.content
        return Memory(
            id=new_id("m"),
            time=self.now,
            confirmed=self.now,
            content=draft.content,
            scope=scope,
            workspace=workspace if scope == "workspace" else "",
            kind=kind,
            tags=blank.tags if draft.tags is None else draft.tags,
            entities=(entities if reworded else blank.entities) if draft.entities is None else draft.entities,
            aliases=blank.aliases if draft.aliases is None else draft.aliases,
            conflicts=tuple(dict.fromkeys((*blank.conflicts, *draft.conflicts))),
            ttl=draft.ttl or blank.ttl,
            valid_until=draft.valid_until or (blank.valid_until if is_valid(blank, self.now) else None),
            opposite=draft.opposite and old is not None,
            evidence=draft.evidence,
            origin=self.author.origin,
            source_turn=self.author.turn,
            other_sources=self.author.other_sources,
            provenance=self.author.provenance,
            uses=blank.uses,
            last_used=blank.last_used,
        )

    def _stand_in(self, claim: str, new: Memory, twin: Memory | None) -> list[Memory]:
        """Make up a memory for a claim that none held, so that its correction has a history and can be undone."""
        old = Memory(
            id=new_id("m"),
            time=self.now,
            content=claim,
            scope=new.scope,
            workspace=new.workspace,
            origin=CLAIM_ORIGIN,
            provenance=self.author.provenance,
        )
        overruled = (each for each in self.memories.values() if twin and each.superseded_by == twin.id)
        return [] if any(content_key(each) == content_key(old) for each in overruled) else [old]

    def _add(self, new: Memory) -> None:
        self.put(new)
        for other in filter(None, map(self.memories.get, new.conflicts)):
            kept = (id for id in other.conflicts if id != new.supersedes)
            self.put(replace(other, conflicts=(*kept, new.id)))

    def _supersede(self, targets: list[Memory], new: Memory, *, silence: bool) -> None:
        for old in targets:
            self.put(replace(old, status="superseded", superseded_by=new.id))
            if silence:
                self.silencer.silence(old, new.content)
        self.effects.append(Effect("replaced" if targets else "added", new.id, tuple(old.id for old in targets)))

    def _forget(self, target: Memory | Turn) -> None:
        if isinstance(target, Turn):
            done = target.id in target.silenced_by
        elif (done := target.status != "active") and (
            newest := newest_version(self.memories, target)
        ).status == "active":
            raise Refusal("invalid", f"{target.id} is already superseded; its current version is {newest.id}")
        self.effects.append(Effect("duplicate" if done else "forgotten", target.id))
        if not done and isinstance(target, Memory):
            self.put(replace(target, status="forgotten"))
            self.silencer.silence(target)
        elif not done:
            for memory in filter(None, map(self.memories.get, self.silencer.silence(target))):
                if memory.status == "active" and self.author.view.sees_memory(memory):
                    self._forget(replace(memory, forgotten_with=target.id))

    def _restore(self, target: Memory | Turn) -> None:
        if isinstance(target, Turn):
            if not target.silenced_by:
                raise Refusal("invalid", f"{target.id} is not forgotten")
            for memory in [each for each in self.memories.values() if each.forgotten_with == target.id]:
                self._restore(memory)
            self.silencer.free(target)
            self.effects.append(Effect("restored", target.id))
            return
        if target.status == "active":
            hint = f"; to undo the change that made it, restore {target.supersedes}" if target.supersedes else ""
            raise Refusal("invalid", f"{target.id} is in use already{hint}")
        # Undoing a change brings back all that it replaced, and sets aside what it led to.
        successor = self.memories.get(target.superseded_by or "")
        group = [each for each in self.memories.values() if successor and each.superseded_by == successor.id]
        made_by_it = successor is not None and successor.supersedes in {each.id for each in group}
        for rival in self._other_versions_in_use(target, newest_version(self.memories, target) if made_by_it else None):
            self.put(replace(rival, status="forgotten"))
            self.silencer.silence(rival, target.content)
            self.effects.append(Effect("forgotten", rival.id))
        for each in group if made_by_it else [target]:
            unwanted = each.origin == CLAIM_ORIGIN or self._twin(each) is not None
            self.put(
                replace(each, status="forgotten" if unwanted else "active", superseded_by=None, forgotten_with=None)
            )
            self.silencer.release(each.id)
            self.effects.append(Effect("restored", each.id))

    def _other_versions_in_use(self, memory: Memory, newest: Memory | None) -> list[Memory]:
        """Find them by `supersedes`, which stays true whichever version was restored last."""
        first = first_version(self.memories, memory)
        in_use = (each for each in self.memories.values() if each.status == "active")
        return [each for each in in_use if each is newest or first_version(self.memories, each).id == first.id]


def placement(draft: Draft, old: Memory | None, workspace: str) -> tuple[Scope, Kind]:
    """Choose the scope and the kind. The user scope and the profile kind are each other's default."""
    here: Scope = "workspace" if workspace else "global"
    scope = draft.scope or (old.scope if old else "user" if draft.kind == "profile" else here)
    inherited = old.kind if old and old.scope == scope else None
    return scope, draft.kind or inherited or ("profile" if scope == "user" else "fact")


def _joined_labels(first: Memory, second: Memory) -> dict[str, Any]:
    return {name: tuple(dict.fromkeys((*getattr(first, name), *getattr(second, name)))) for name in _LABELS}


def _adds_to(draft: Draft, twin: Memory) -> bool:
    """Return whether the draft gives a label, a kind or a lifetime that the memory of the same text lacks."""
    has_new_label = any(set(getattr(draft, name) or ()) - set(getattr(twin, name)) for name in _LABELS)
    others = ("kind", "ttl", "valid_until")
    return has_new_label or any(getattr(draft, name) not in (None, getattr(twin, name)) for name in others)


def _restates(new: Memory, old: Memory) -> bool:
    fields = ("content", "kind", "tags", "entities", "aliases", "conflicts")
    return all(getattr(new, name) == getattr(old, name) for name in fields)
