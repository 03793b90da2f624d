"""The tools that change memories."""

import time
from collections import Counter
from dataclasses import replace

from gateway.core.errors import BadInput, GatewayError
from gateway.core.jsonio import Json
from gateway.core.records import PINNED_KINDS, Memory, ScopeKey, Turn
from gateway.formats.importing import import_text
from gateway.memory import lookup, model_help
from gateway.memory.actions import new_draft
from gateway.memory.withdraw.claims import Claim, find_statements, normalise
from gateway.memory.write import budget, writes
from gateway.memory.write.changes import Change, Draft, Result
from gateway.memory.write.redact import redact
from gateway.memory.write.revision import placement
from gateway.tools import arguments
from gateway.tools.context import RequestContext, ToolEffects
from gateway.tools.reading import memory_entry

NEAR_MATCHES = 5
_CLAIM_SEARCH = 25


def write(context: RequestContext, effects: ToolEffects, args: arguments.Write) -> Json:
    draft = new_draft(**args.model_dump(exclude={"supersede"}))
    if args.opposite and not args.supersede:
        raise BadInput("opposite needs supersede: the id of the memory that this contradicts")
    _compress(context, effects, draft)
    context = _with_turns_read(context, effects)
    sources = model_help.source_turns(draft.content, context.owner.turns(effects.marks).values())  # if it consolidates
    return _report(
        context, effects, context.actions("memory_write").drawing_on(sources).remember(draft, args.supersede)
    )


def correct(context: RequestContext, effects: ToolEffects, args: arguments.Correct) -> Json:
    view, claim = context.view(), redact(args.claim.strip())
    draft = Draft(content=args.truth, evidence=args.evidence)
    change = Change(action="correct", draft=draft)
    if normalise(claim) == normalise(args.truth):
        raise BadInput("the claim and the truth are the same")
    named = lookup.records(context.owner, [claim]).get(claim)
    if isinstance(named, Turn) and view.sees_turn(named):
        return _report(context, effects, context.actions("memory_correct").correct(named.id, draft))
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
    _compress(context, effects, draft)
    return _report(context, effects, context.actions("memory_correct").apply(change))


def forget(context: RequestContext, effects: ToolEffects, args: arguments.Forget) -> Json:
    return _report(context, effects, context.actions("memory_forget").forget(args.id))


def batch(context: RequestContext, effects: ToolEffects, args: arguments.Batch) -> Json:
    changes = []
    for step in args.operations:
        draft = new_draft(step.content or "", scope=args.scope, tags=step.tags)
        change = Change(action="forget") if step.action == "remove" else Change(action="write", draft=draft)
        if step.action != "add":
            targets, containing = ((step.id,), "") if step.id else ((), step.oldText or "")
            change = replace(change, targets=targets, containing=containing, within=args.scope, optional=True)
        changes.append(change)
    result = _with_turns_read(context, effects).actions("memory_batch", makes_room=False).apply(*changes)
    if result.outcome == "pending":
        return _report(context, effects, result)
    _note(effects, result)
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
    intake = import_text(context.actions("memory_import"), args.bundle, args.scope)
    effects.shown += intake.ids
    effects.waiting += intake.report.pending
    return {
        "imported": intake.report.memories.added,
        "perScope": intake.per_scope,
        "skippedDuplicates": intake.report.memories.duplicates,
        "pending": intake.report.pending,
        "refused": intake.report.listed_reasons(),
    }


def _with_turns_read(context: RequestContext, effects: ToolEffects) -> RequestContext:
    """Let what the person said in the turns that the model is consolidating back its changes too."""
    if not (effects.marks and context.persons_words):
        return context
    read = (turn.words for turn in context.owner.turns(effects.marks).values())
    return replace(context, persons_words=context.persons_words.after(read))


def _note(effects: ToolEffects, result: Result) -> None:
    """Record which ids the model has been told of, and which were withdrawn."""
    effects.shown += [result.candidate] if result.outcome == "pending" else result.ids
    effects.waiting += result.outcome == "pending"
    for effect in result.effects:
        effects.withdrawn += (effect.id,) if effect.kind == "forgotten" else effect.replaces
    effects.withdrawn += result.silenced


def _compress(context: RequestContext, effects: ToolEffects, draft: Draft) -> None:
    """Asks the model to merge memories if the draft would not fit. Whatever goes wrong, the rules follow."""
    rules, now = context.settings.writes, time.time()
    if not (rules.compress_with_model and context.can_write()):
        return
    scope, _ = placement(draft, None, context.workspace)
    held = budget.held_in(
        ScopeKey(scope, context.workspace if scope == "workspace" else ""), context.owner.memories(), now
    )
    excess = budget.usage(held) + len(draft.content) - rules.char_limit
    # A merge could not carry several lifetimes.
    movable = [each for each in held if each.kind not in PINNED_KINDS and not (each.ttl or each.valid_until)]
    movable = list(filter(context.view().sees_memory, movable))
    if not rules.char_limit or excess <= 0 or not movable or context.ask_model is None:
        return
    try:
        answer = context.ask_model(model_help.compression_prompt(movable, excess))
    except GatewayError as error:
        effects.notes.append(f"compression fell back to the rules: {error}")
        return
    merges = model_help.compression_changes(answer, movable)
    writes.apply_each(
        context.owner,
        ([each] for each in merges),
        replace(context.actions("compress").author, turn=None, backing=None),
        rules,
    )


def _report(context: RequestContext, effects: ToolEffects, result: Result) -> Json:
    _note(effects, result)
    if result.outcome == "pending":
        return {
            "status": "pending",
            "candidate": result.candidate,
            "note": f"Not in effect yet: {result.reason}. Tell the person: `memory-gateway pending` lists it.",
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
