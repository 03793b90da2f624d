// What was recalled for a request or a trial, on which words, and what was passed over.

import { get } from "./api.js";
import { h, highlighted } from "./dom.js";
import { historyDialog } from "./history.js";
import { agentName } from "./labels.js";
import { date, phrase, t } from "./language.js";
import { badge, button, dialog } from "./widgets.js";

export function recallReport({ block, results = [], note, profile, recalled, passed_over, held_back = [] }) {
  const section = (title, quotes, style) =>
    quotes.length > 0 && h("section", h("h3", title), h(`ul.quotes${style}`, quotes.map(quote)));
  const exact = (title, text) => h("section", h("h3", title), h("pre.block", { tabindex: 0 }, text));
  const result = ({ tool, text, is_deferred: isDeferred }) =>
    exact(isDeferred ? t("Result of {tool}, for the next request", { tool }) : t("Result of {tool}", { tool }), text);
  const isAsSent = recalled.every((each) => each.as_sent);
  return [
    block && exact(t("The exact text for the model"), block),
    block === null && h("p.muted", t("The text that was sent is no longer kept.")),
    block === "" && !results.length && h("p.muted.why", note ? phrase(note) : t("Nothing was recalled.")),
    results?.map(result),
    section(isAsSent ? t("Why each was recalled") : t("Recalled, as stored now"), recalled, ".recalled"),
    block === null && section(t("Profile, as stored now"), profile, ""),
    section(t("Held back from this request"), held_back, ".faded"),
    section(t("Passed over"), passed_over, ".faded"),
  ];
}

function quote({ id, type, text, reason, words, remedy }) {
  if (type === "gone") return h("li", h("p.muted", t("No longer stored")), h(".facts", h("code", id)));
  return h(
    "li",
    h("p.text", { dir: "auto" }, highlighted(text, words)),
    h(
      ".facts",
      button(type === "turn" ? t("Turn") : t("Memory"), () => historyDialog(id), ".link"),
      words.map((word) => badge(word, "info")),
      reason && h("span", phrase(reason)),
    ),
    remedy && h("p.muted", phrase(remedy)),
  );
}

export async function receiptDialog(id) {
  const receipt = await get("receipt", { id });
  const { request } = receipt;
  const rounds = request.rounds.map((round) => h("div", t("{input} in ({cached} cached), {output} out", round)));
  const facts = [
    [t("Time"), date(request.time)],
    [t("Session"), request.sessions.join(", ")],
    [t("Agent"), agentName(request.agent)],
    [t("Workspace"), request.workspace],
    [t("Upstream"), request.upstream],
    [t("Added"), t("{count} character|{count} characters", { count: request.chars })],
    [t("Memory tools"), request.tool_calls.join(", ")],
    [t("Tokens"), rounds.length > 0 && rounds],
    [t("Receipt"), h("code", request.id)],
  ];
  dialog(t("Receipt"), [
    request.words && h("p.text.asked", { dir: "auto" }, request.words),
    request.notes.map((note) => h("p.muted.why", phrase(note))),
    recallReport(receipt),
    h(
      "dl.details",
      facts.map(([name, value]) => value && [h("dt", name), h("dd", value)]),
    ),
  ]);
}
