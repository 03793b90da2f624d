// The Memories view.

import { get } from "./api.js";
import { exportDialog, importDialog } from "./bundles.js";
import { debounced, h, highlighted, wordsOf } from "./dom.js";
import { editorDialog } from "./editor.js";
import { historyDialog } from "./history.js";
import { icon } from "./icons.js";
import { kinds, scopes, statuses } from "./labels.js";
import { number, t } from "./language.js";
import { pager } from "./pager.js";
import { memoryFacts, withdrawalButtons } from "./records.js";
import { badge, button, empty, heading, select, setOptions, workspaceName } from "./widgets.js";

export default function memories() {
  const onchange = () => list.restart();
  const filter = (label, all, options, chosen = "") =>
    select([all, ...Object.entries(options)], chosen, { "aria-label": label, onchange });
  const filters = {
    q: h("input", {
      type: "search",
      placeholder: t("Search memories"),
      "aria-label": t("Search memories"),
      oninput: debounced(onchange),
    }),
    scope: filter(t("Scope"), ["", t("Any scope")], scopes()),
    kind: filter(t("Kind"), ["", t("Any kind")], kinds()),
    tag: filter(t("Tag"), ["", t("Any tag")], {}),
    status: filter(t("Status"), ["all", t("Any status")], statuses(), "active"),
  };
  const query = () => Object.fromEntries(Object.entries(filters).map(([name, control]) => [name, control.value]));
  const list = pager({ key: "results", fetchPage: (cursor) => get("memories", { ...query(), cursor }), draw });

  function draw(records, { groups, tags }) {
    if (document.activeElement !== filters.tag) offerTags(tags, filters.tag.value); // or an open menu would close
    if (!records.length) {
      return Object.values(query()).join("") === "active"
        ? empty(
            t("No memories yet"),
            t("Add one here, or let an agent save them as you work. Past turns are recalled even without any."),
          )
        : empty(t("Nothing matches"), t("Try other words, or widen the filters."));
    }
    if (filters.q.value.trim()) return h("ul.card.rows", records.map(row)); // the best match first
    return groups.map((group) => {
      const held = records.filter((each) => each.scope === group.scope && each.workspace === group.workspace);
      const title = h(
        "h2",
        scopes()[group.scope],
        group.workspace && h("code", group.workspace),
        badge(number(group.count)),
      );
      return held.length > 0 && h("section.group", title, h("ul.card.rows", held.map(row)));
    });
  }

  function offerTags(tags, chosen) {
    const offered = [...new Set([...tags, chosen])].filter(Boolean);
    setOptions(filters.tag, [["", t("Any tag")], ...offered.map((tag) => [tag, `#${tag}`])], chosen);
  }

  function row(record) {
    const words = wordsOf(filters.q.value);
    const place = workspaceName(record.workspace) || h("span", scopes()[record.scope]);
    const tags = record.tags.map((tag) =>
      button(["#", highlighted(tag, words)], () => (offerTags([], tag), list.restart()), ".tag"),
    );
    return h(
      record.valid ? "li.row" : "li.row.faded",
      { "data-key": record.id },
      h(
        ".body",
        h("p.text", { dir: "auto" }, highlighted(record.content, words)),
        h(".facts", filters.q.value.trim() && place, memoryFacts(record), tags),
      ),
      h(
        ".actions",
        record.status === "active" && button(t("Edit"), () => editorDialog(record, list.refresh), ".quiet"),
        button(t("History"), () => historyDialog(record.id, list.refresh), ".quiet"),
        withdrawalButtons(record.id, record.content, record.status === "active", list.refresh),
      ),
    );
  }

  list.restart();
  return [
    heading(
      t("Memories"),
      t("What your agents know about you and your work."),
      button(t("Import"), () => importDialog(list.restart)),
      button(t("Export"), exportDialog),
      button([icon("add"), t("Add memory")], () => editorDialog(null, list.restart), ".primary"),
    ),
    h(".filters", Object.values(filters)),
    list.element,
  ];
}
