// How a memory or a turn is shown, and the ways to withdraw one.

import { get, post } from "./api.js";
import { h, highlighted } from "./dom.js";
import { eraseDialog } from "./erase.js";
import { kinds, statuses } from "./labels.js";
import { date, t } from "./language.js";
import { badge, button, toast, when, workspaceName } from "./widgets.js";

export function memoryFacts(record) {
  const isActive = record.status === "active";
  const lastDay = record.validUntil && date(record.validUntil / 1000 - 1, { dateStyle: "medium" });
  return [
    !isActive && badge(statuses()[record.status], record.status === "forgotten" ? "bad" : "plain"),
    isActive && !record.valid && badge(t("Past its date"), "bad"),
    record.valid && record.expired && badge(t("Expired"), "warn", t("Still recalled, marked as possibly out of date.")),
    record.conflicts.length > 0 && badge(t("Conflicts"), "warn", record.conflicts.join(", ")),
    h("span", kinds()[record.kind]),
    when(record.createdAt / 1000),
    record.version > 1 && h("span", t("version {version}", { version: record.version })),
    lastDay && h("span", t("until {day}", { day: lastDay })),
    record.hits > 0 && h("span", t("recalled on {count} day|recalled on {count} days", { count: record.hits })),
  ];
}

export function turnFacts(turn) {
  return [
    turn.muted && badge(t("Not recalled"), "bad", t("It, or something that it states, was forgotten or corrected.")),
    h("time", date(turn.time)),
    h("span", { title: turn.sessions.join(", ") }, turn.sessions[0]),
    workspaceName(turn.workspace),
  ];
}

export function dialogue(turn, words = []) {
  const said = (who, text, style) =>
    text && [h("dt", who), h(`dd.text${style}`, { dir: "auto" }, highlighted(text, words))];
  return h(
    "dl.dialogue",
    said(turn.speaker || t("You"), turn.words, ""),
    said(turn.reply_speaker || t("Model"), turn.reply, ".reply"),
  );
}

export function withdrawalButtons(id, text, isInUse, onChange) {
  return [
    isInUse
      ? button(t("Forget"), () => forget(id, text, onChange), ".quiet")
      : button(t("Restore"), () => restore(id, onChange), ".quiet"),
    button(t("Erase"), () => eraseDialog(id, onChange), ".quiet.danger"),
  ];
}

async function forget(id, text, onChange) {
  await post("forget", { id });
  const start = text.replace(/^(.{60}).+/su, "$1…");
  toast(t("Forgotten: {start}", { start }), { undo: () => restore(id, onChange) });
  await onChange();
}

export async function restore(id, onChange) {
  await post("restore", { id });
  const { versions } = await get("history", { id });
  const stayed = versions.some((each) => each.id === id && each.status !== "active" && each.source.origin !== "claim");
  toast(stayed ? t("Another memory says the same already, so this one stays forgotten.") : t("Restored."));
  await onChange();
}
