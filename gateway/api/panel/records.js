// How a memory or a turn is shown, and the ways to withdraw one.

import { post } from "./api.js";
import { h, highlighted } from "./dom.js";
import { kinds, statuses } from "./labels.js";
import { date, number, t } from "./language.js";
import { badge, button, dialog, toast, when, workspaceName } from "./widgets.js";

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

export function withdrawalButtons(id, isInUse, onChange) {
  return [
    isInUse
      ? button(t("Forget"), () => forget(id, onChange), ".quiet")
      : button(t("Restore"), () => restore(id, onChange), ".quiet"),
    button(t("Erase"), () => eraseDialog(id, onChange), ".quiet.danger"),
  ];
}

async function forget(id, onChange) {
  await post("forget", { id });
  toast(t("Forgotten. It is no longer recalled."), { undo: () => restore(id, onChange) });
  await onChange();
}

export async function restore(id, onChange) {
  await post("restore", { id });
  toast(t("Restored."));
  await onChange();
}

async function eraseDialog(id, onChange) {
  const plan = await post("erase", { ids: [id] });
  const names = {
    memories: t("Memory versions"),
    turns: t("Turns"),
    candidates: t("Candidates"),
    receipts: t("Receipts"),
    replay_records: t("Replay records"),
  };
  const counts = Object.entries(plan.counts).filter(([, count]) => count);

  async function submit() {
    const { problems } = await post("erase", { ids: [id], confirm: true });
    await onChange();
    if (problems.length)
      throw new Error(
        t("Erased from the store, but a copy may be left: {problems}", { problems: problems.join("; ") }),
      );
    toast(t("Erased."));
  }

  const content = [
    h("p", t("This removes it from every copy that the gateway holds, and cannot be undone.")),
    h(
      ".facts",
      counts.map(([name, count]) => badge(`${names[name] ?? name}: ${number(count)}`, "bad")),
    ),
    h(
      "ul.quotes",
      plan.samples.map((text) => h("li.text", { dir: "auto" }, text)),
    ),
    h(
      "details",
      h("summary", t("What an erase cannot reach")),
      h(
        "ul.notes",
        plan.out_of_reach.map((each) => h("li", t(each))),
      ),
    ),
  ];
  dialog(t("Erase for good?"), content, { submit, label: t("Erase for good"), danger: true });
}
