// A memory's versions with the turns that they came from, or one whole turn.

import { get } from "./api.js";
import { h } from "./dom.js";
import { t } from "./language.js";
import { dialogue, memoryFacts, restore, turnFacts } from "./records.js";
import { badge, button, dialog } from "./widgets.js";

export async function historyDialog(id, onChange = () => {}) {
  const { versions, turns } = await get("history", { id });
  const wholeTurn = (turn) => [h(".facts", turnFacts(turn)), dialogue(turn)];
  if (!versions.length) return dialog(t("Turn"), [wholeTurn(turns[0]), h(".facts", h("code", id))]);

  function version(record) {
    const source = turns.find((turn) => turn.id === record.source.turn);
    const bringBack = () => restore(record.id, () => (shown.close(), onChange()));
    return h(
      record.status === "active" ? "li.current" : "li",
      h("p.text", { dir: "auto" }, record.content),
      h(
        ".facts",
        record.status === "active" && badge(t("In use"), "good"),
        memoryFacts(record),
        record.source.origin && h("span", t("by {origin}", { origin: record.source.origin })),
        h("code", record.id),
        record.status !== "active" && button(t("Restore"), bringBack, ".link"),
      ),
      source && h(".source", h("h3", t("Source turn")), wholeTurn(source)),
    );
  }

  const shown = dialog(t("History"), h("ol.timeline", versions.toReversed().map(version)));
  return shown;
}
