// A list that loads a page at a time, shows what arrives, and ignores an answer that a newer question has overtaken.

import { fill, h } from "./dom.js";
import { t } from "./language.js";
import { button, failedToLoad, isInUse, keepingFocus, repeatWhileShown } from "./widgets.js";

const LOOK_EVERY_SECONDS = 2;

/**
 * `fetchPage(cursor)` gives an answer with `next_cursor`, `key` names its rows, `draw(rows, answer)` shows them.
 * While `isLive()`, the first page is watched, and `onNews` runs once a change in it is shown.
 */
export function pager({ fetchPage, key, draw, isLive = () => true, onNews = () => {} }) {
  const body = h("div");
  const problem = h("div");
  const news = button(t("Show what is new"), takeInNews, ".primary.news", { hidden: true });
  const element = h(".paged", news, body, problem);
  let rows = [];
  let latest = 0;
  let firstPage = "";

  async function load(start, kept, wanted) {
    const mine = ++latest;
    const found = new Map(kept.map((row) => [row.id, row]));
    let cursor = start;
    let answer, first;
    element.setAttribute("aria-busy", "true");
    try {
      // An exact search reads the archive in stretches, and a stretch may hold nothing.
      do {
        answer = await fetchPage(cursor);
        if (mine !== latest) return;
        first ??= answer;
        for (const row of answer[key]) found.set(row.id, row);
        cursor = answer.next_cursor;
      } while (cursor && found.size < wanted && element.isConnected);
    } catch (error) {
      if (mine !== latest) return;
      if (!rows.length) fill(body); // what is drawn answers an older question
      if (!start) firstPage = "";
      fill(
        problem,
        failedToLoad(error, () => load(start, kept, wanted)),
      );
      return;
    } finally {
      if (mine === latest) element.removeAttribute("aria-busy");
    }
    if (!start) [firstPage, news.hidden] = [JSON.stringify(first), true];
    rows = [...found.values()];
    const more = cursor && button(t("Show more"), () => load(cursor, rows, rows.length + 1), ".more");
    fill(problem);
    keepingFocus(body, () => fill(body, draw(rows, answer), more));
  }

  const showAtLeast = (count) => load(null, [], count);
  const refresh = () => showAtLeast(Math.max(rows.length, 1));

  async function takeInNews() {
    await refresh();
    onNews();
  }

  async function lookForNews() {
    if (!isLive() || element.hasAttribute("aria-busy")) return;
    const before = latest;
    if (JSON.stringify(await fetchPage(null)) === firstPage || before !== latest) return;
    if (rows.length && isInUse(body)) news.hidden = false;
    else await takeInNews();
  }

  repeatWhileShown(element, LOOK_EVERY_SECONDS, lookForNews);
  return { element, refresh, showAtLeast, restart: () => ((rows = []), refresh()) };
}
