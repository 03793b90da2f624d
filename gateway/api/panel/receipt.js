// What was recalled for a request or a trial, on which words, and what was passed over.

import { get } from "./api.js";
import { h, highlighted } from "./dom.js";
import { historyDialog } from "./history.js";
import { agentName } from "./labels.js";
import { date, t } from "./language.js";
import { badge, button, dialog } from "./widgets.js";

export function recallReport({ block, request, profile, recalled, passed_over: passedOver }) {
  const section = (title, quotes, style) =>
    quotes.length > 0 && h("section", h("h3", title), h(`ul.quotes${style}`, quotes.map(quote)));
  const nothing = request?.tool_calls.length ? t("No block was added, but tools were called.") : t("Nothing was recalled.");
  return [
    block && h("section", h("h3", t("The exact text for the model")), h("pre.block", block)),
    block === null && h("p.muted", t("The text that was added is not kept.")),
    block === "" && h("p.muted", nothing),
    section(t("Recalled, as stored now"), recalled, ".recalled"),
    section(t("Profile, as stored now"), profile, ""),
    section(t("Passed over"), passedOver, ".faded"),
  ];
}

function quote({ id, type, text, reason, words }) {
  if (type === "gone") return h("li", h("p.muted", t("No longer stored")), h(".facts", h("code", id)));
  return h(
    "li",
    h("p.text", { dir: "auto" }, highlighted(text, words)),
    h(
      ".facts",
      button(type === "turn" ? t("Turn") : t("Memory"), () => historyDialog(id), ".link"),
      words.map((word) => badge(word, "info")),
      reason && h("span", t(reason)),
    ),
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
    [t("Notes"), request.notes.map((note) => t(note)).join("; ")],
    [t("Receipt"), h("code", request.id)],
  ];
  dialog(t("Receipt"), [
    request.words && h("p.text.asked", { dir: "auto" }, request.words),
    recallReport(receipt),
    h(
      "dl.details",
      facts.map(([name, value]) => value && [h("dt", name), h("dd", value)]),
    ),
  ]);
}
