// A list that loads a page at a time, and ignores an answer that a newer question has overtaken.

import { fill, h } from "./dom.js";
import { t } from "./language.js";
import { button, keepingFocus } from "./widgets.js";

/** `fetchPage(cursor)` gives an answer with `next_cursor`, `key` names its rows, `draw(rows, answer)` shows them. */
export function pager({ fetchPage, key, draw }) {
  const element = h(".paged");
  let rows = [];
  let latest = 0;

  async function load(cursor, kept, wanted) {
    const mine = ++latest;
    const found = new Map(kept.map((row) => [row.id, row]));
    let answer;
    element.setAttribute("aria-busy", "true");
    try {
      // An exact search reads the archive in stretches, and a stretch may hold nothing.
      do {
        answer = await fetchPage(cursor);
        if (mine !== latest) return;
        for (const row of answer[key]) found.set(row.id, row);
        cursor = answer.next_cursor;
      } while (cursor && found.size < wanted && element.isConnected);
    } catch (error) {
      if (mine === latest) fill(element, h("p.failure", { role: "alert" }, error.message));
      return;
    } finally {
      if (mine === latest) element.removeAttribute("aria-busy");
    }
    rows = [...found.values()];
    const more = cursor && button(t("Show more"), () => load(cursor, rows, rows.length + 1), ".more");
    keepingFocus(element, () => fill(element, draw(rows, answer), more));
  }

  return {
    element,
    rows: () => rows,
    restart: () => load(null, [], 1),
    refresh: () => load(null, [], Math.max(rows.length, 1)),
  };
}
