// The Candidates view: changes that wait for approval, and the log of all the others.

import { get, post } from "./api.js";
import { h } from "./dom.js";
import { duration, kinds, scopes } from "./labels.js";
import { date, phrase, t } from "./language.js";
import { pager } from "./pager.js";
import { badge, button, empty, heading, segments, toast, when, workspaceName } from "./widgets.js";

const actions = () => ({
  write: t("Write"),
  correct: t("Correct"),
  merge: t("Merge"),
  forget: t("Forget"),
  restore: t("Restore"),
  adopt: t("Import"),
  batch: t("Batch"),
  erase: t("Erase"),
  drop: t("Drop"),
  stand: t("Restore"),
  retract: t("Undo"),
  "undo-import": t("Undo"),
  remember: t("To remember"),
  private: t("Private"),
  "off the record": t("Off the record"),
  pause: t("Pause"),
  unpause: t("End of the pause"),
});
const outcomes = () => ({
  pending: [t("Waiting"), "warn"],
  applied: [t("Applied"), "good"],
  refused: [t("Refused"), "bad"],
});

function proposal({ content, scope, kind, tags, entities, aliases, ttl, valid_until: until }) {
  const facts = [
    scopes()[scope],
    kinds()[kind],
    ...(tags ?? []).map((tag) => `#${tag}`),
    entities?.length && `${t("Entities")}: ${entities.join(", ")}`,
    aliases?.length && `${t("Aliases")}: ${aliases.join(", ")}`,
    ttl && `${t("May go stale after")}: ${duration(ttl)}`,
    until && t("until {day}", { day: date(until - 1, { dateStyle: "medium" }) }),
  ].filter(Boolean);
  const spans = facts.map((each) => h("span", each));
  return [h("p.text", { dir: "auto" }, content), spans.length > 0 && h(".facts", spans)];
}

export default function candidates({ refreshState }) {
  let outcome = "pending";
  const list = pager({
    key: "items",
    onNews: refreshState,
    fetchPage: (cursor) => get("candidates", { outcome, cursor }),
    draw(items) {
      if (items.length) return h("ul.card.rows", items.map(row));
      const hint = t("Switch on approval in Settings to review what models want to save.");
      return outcome === "pending" ? empty(t("Nothing is waiting"), hint) : empty(t("Nothing here yet"));
    },
  });

  async function decide(id, action) {
    try {
      await post("pending", { id, action });
      toast(action === "approve" ? t("Approved.") : t("Rejected."));
    } finally {
      await Promise.all([list.refresh(), refreshState()]);
    }
  }

  function row(item) {
    const withdrawn = item.affects.length ? item.affects.map((each) => each.text) : [item.claim].filter(Boolean);
    const isStruck = item.action !== "restore" && item.outcome !== "refused";
    return h(
      "li.row",
      { "data-key": item.id },
      h(
        ".body",
        withdrawn.map((text) => h("p.text", { dir: "auto" }, isStruck ? h("del", text) : text)),
        item.proposed.length ? item.proposed.map(proposal) : item.content && h("p.text", { dir: "auto" }, item.content),
        item.reason && h("p.muted", phrase(item.reason)),
        h(
          ".facts",
          badge(...outcomes()[item.outcome]),
          h("span", actions()[item.action] ?? item.action),
          h("span", t("by {origin}", item)),
          item.sessions.length > 0 && h("span", { title: item.sessions.join(", ") }, item.sessions[0]),
          workspaceName(item.workspace),
          when(item.createdAt / 1000),
        ),
      ),
      item.outcome === "pending" &&
        h(
          ".actions.spaced",
          button(t("Reject"), () => decide(item.id, "reject")),
          button(t("Approve"), () => decide(item.id, "approve"), ".primary"),
        ),
    );
  }

  const choices = [...Object.entries(outcomes()).map(([name, [label]]) => [name, label]), ["", t("All")]];
  list.restart();
  return [
    heading(t("Candidates"), t("Every attempt to change your memories, and what came of it.")),
    h(
      ".filters",
      segments(t("Outcome"), choices, outcome, (name) => ((outcome = name), list.restart())),
    ),
    list.element,
  ];
}
