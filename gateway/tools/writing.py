"""The tools that change memories."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from gateway.core.errors import BadInput, GatewayError
from gateway.core.jsonio import Json
from gateway.core.records import Memory, ScopeKey, Turn
from gateway.core.validation import parse_duration, parse_moment
from gateway.formats.bundle import import_bundle
from gateway.memory import lookup, model_help
from gateway.memory.withdraw.claims import Claim, find_statements, normalise
from gateway.memory.write import budget, writes
from gateway.memory.write.changes import Author, Change, Draft, Result
from gateway.memory.write.redact import redact
from gateway.tools import arguments
from gateway.tools.context import RequestContext, ToolEffects
from gateway.tools.reading import memory_entry

NEAR_MATCHES = 5
_CLAIM_SEARCH = 25


def write(context: RequestContext, effects: ToolEffects, args: arguments.Write) -> Json:
    try:
        ttl = parse_duration(args.ttl) if args.ttl else None
        valid_until = parse_moment(args.valid_until, end_of_day=True) if args.valid_until else None
    except ValueError as error:
        raise BadInput(str(error)) from None
    if args.opposite and not args.supersede:
        raise BadInput("opposite needs supersede: the id of the memory that this contradicts")
    draft = Draft(
        content=args.content,
        scope=args.scope,
        kind=args.kind,
        tags=_labels(args.tags),
        entities=_labels(args.entities),
        aliases=_labels(args.aliases),
        conflicts=tuple(args.conflicts),
        ttl=ttl,
        valid_until=valid_until,
        opposite=args.opposite,
    )
    change = Change(action="write", draft=draft, targets=(args.supersede,) if args.supersede else ())
    return _report(context, _apply_making_room(context, effects, change, context.author("memory_write")))


def correct(context: RequestContext, effects: ToolEffects, args: arguments.Correct) -> Json:
    view, claim = context.view(), redact(args.claim.strip())
    change = Change(action="correct", draft=Draft(content=args.truth, evidence=args.evidence))
    if normalise(claim) == normalise(args.truth):
        raise BadInput("the claim and the truth are the same")
    named = context.owner.turns([claim]).get(claim) or context.owner.catalog.memories.get(claim)
    if isinstance(named, Turn) and view.sees_turn(named):
        steps = [Change(action="forget", targets=(named.id,)), change]
        return _report(context, _apply(context, effects, steps, context.author("memory_correct")))
    if named or (claim.startswith(("m_", "t_")) and " " not in claim):
        change = replace(change, targets=(claim,))
    else:
        found = (item.record for item in lookup.search(context.owner, claim, view, limit=_CLAIM_SEARCH, turns=False))
        others = [
            each for each in found if isinstance(each, Memory) and normalise(each.content) != normalise(args.truth)
        ]
        sure, near = find_statements(Claim.of(claim, args.truth), others)
        if near:
            return {
                "status": "unsure, nothing changed",
                "near_matches": [memory_entry(context, effects, each) for each in near[:NEAR_MATCHES]],
                "next": "Call again with the wrong one's id as claim; if none is, save the truth with memory_write.",
            }
        change = replace(change, targets=tuple(each.id for each in sure), claim=claim)
    return _report(context, _apply_making_room(context, effects, change, context.author("memory_correct")))


def forget(context: RequestContext, effects: ToolEffects, args: arguments.Forget) -> Json:
    change = Change(action="forget", targets=(args.id.strip(),))
    return _report(context, _apply(context, effects, [change], context.author("memory_forget")))


def batch(context: RequestContext, effects: ToolEffects, args: arguments.Batch) -> Json:
    changes = []
    for step in args.operations:
        draft = Draft(content=step.content or "", scope=args.scope, tags=_labels(step.tags))
        change = Change(action="forget") if step.action == "remove" else Change(action="write", draft=draft)
        if step.action != "add":
            targets, containing = ((step.id,), "") if step.id else ((), step.oldText or "")
            change = replace(change, targets=targets, containing=containing, within=args.scope, optional=True)
        changes.append(change)
    result = _apply(context, effects, changes, replace(context.author("memory_batch"), makes_room=False))
    if result.outcome == "pending":
        return _report(context, result)
    counts = Counter(effect.kind for effect in result.effects)
    place = ScopeKey(args.scope, context.workspace if args.scope == "workspace" else "")
    return {
        "added": counts["added"],
        "replaced": counts["replaced"] + counts["confirmed"],
        "removed": counts["forgotten"],
        "skippedDuplicate": counts["duplicate"],
        "skippedMissing": counts["missing"],
        "skippedAmbiguous": counts["ambiguous"],
        "ids": [effect.id for effect in result.effects if effect.kind in ("added", "replaced")],
        "usage": budget.usage(budget.held_in(place, context.owner.memories(), time.time())),
        "limit": context.settings.writes.char_limit or None,
    }


def import_(context: RequestContext, effects: ToolEffects, args: arguments.Import) -> Json:
    author = replace(context.author("memory_import"), is_import=True, makes_room=False)
    report = import_bundle(context.owner, args.bundle, author, context.settings.writes, args.scope)
    effects.shown += report.ids
    return {
        "imported": report.imported.total(),
        "perScope": report.imported,
        "skippedDuplicates": report.duplicates,
        "pending": report.pending,
        "refused": report.refused,
    }


def _labels(labels: list[str] | None) -> tuple[str, ...] | None:
    return None if labels is None else tuple(labels)


def _apply(context: RequestContext, effects: ToolEffects, changes: Sequence[Change], author: Author) -> Result:
    result = writes.apply(context.owner, changes, author, context.settings.writes)
    if result.outcome == "refused" and result.cause != "duplicate":
        raise BadInput(f"Refused: {result.reason}")
    effects.shown += result.ids
    for effect in result.effects:
        effects.withdrawn += (effect.id,) if effect.kind == "forgotten" else effect.replaces
    effects.withdrawn += result.silenced
    return result


def _apply_making_room(context: RequestContext, effects: ToolEffects, change: Change, author: Author) -> Result:
    if context.settings.writes.compress_with_model and change.draft and not author.read_only:
        _compress(context, effects, change.draft)
    return _apply(context, effects, [change], author)


def _compress(context: RequestContext, effects: ToolEffects, draft: Draft) -> None:
    """Asks the model to merge memories if the draft would not fit. Whatever goes wrong, the rules follow."""
    rules, now = context.settings.writes, time.time()
    scope = draft.scope or ("user" if draft.kind == "profile" else "workspace" if context.workspace else "global")
    held = budget.held_in(
        ScopeKey(scope, context.workspace if scope == "workspace" else ""), context.owner.memories(), now
    )
    excess = budget.usage(held) + len(draft.content) - rules.char_limit
    # A merge could not carry several lifetimes.
    movable = [each for each in held if each.kind != "profile" and not (each.ttl or each.valid_until)]
    if not rules.char_limit or excess <= 0 or not movable or context.ask_model is None:
        return
    try:
        answer = context.ask_model(model_help.compression_prompt(movable, excess))
    except GatewayError as error:
        effects.notes.append(f"compression fell back to the rules: {error}")
        return
    merges = model_help.compression_changes(answer, movable)
    writes.apply_each(context.owner, ([each] for each in merges), replace(context.author("compress"), turn=None), rules)


def _report(context: RequestContext, result: Result) -> Json:
    if result.outcome == "pending":
        return {
            "status": "pending",
            "candidate": result.candidate,
            "note": f"Not in effect yet: {result.reason}.",
        }
    main = next(effect for effect in reversed(result.effects) if effect.kind != "retired")
    report: Json = {"status": main.kind, "id": main.id}
    if memory := context.owner.catalog.memories.get(main.id):
        report["scope"] = memory.scope
        if "[REDACTED: " in memory.content:
            report["note"] = "A secret in it was not stored."
        if main.kind == "duplicate":
            report["note"] = "Nothing changed: this is so already. To change its tags or lifetime, pass supersede."
    retired = [effect.id for effect in result.effects if effect.kind == "retired"]
    extras = {
        "superseded": main.replaces,
        "turns_muted": len(result.silenced),
        "retired_to_make_room": retired,
    }
    return report | {key: value for key, value in extras.items() if value}
