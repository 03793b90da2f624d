// The Archive view: turns by day, or by search.

import { get } from "./api.js";
import { debounced, fill, h, wordsOf } from "./dom.js";
import { historyDialog } from "./history.js";
import { date, number, t } from "./language.js";
import { pager } from "./pager.js";
import { dialogue, turnFacts, withdrawalButtons } from "./records.js";
import { button, empty, guarded, heading, keepingFocus } from "./widgets.js";

const PAGE = 25;
const DAYS_A_PAGE = 30;

export default function archive() {
  const restart = () => list.restart();
  const search = h("input", {
    type: "search",
    placeholder: t("Search turns"),
    "aria-label": t("Search turns"),
    oninput: debounced(restart, 250),
  });
  const exact = h("input", { type: "checkbox", onchange: restart });
  const daysPlace = h(".days", { role: "group", "aria-label": t("Days") });
  let calendar = { days: [], total: 0 };
  let daysShown = DAYS_A_PAGE;
  let chosen = null;

  const list = pager({
    key: "turns",
    isLive: () => !search.value.trim(), // a search can read the whole archive
    onNews: guarded(loadDays),
    fetchPage: (cursor) =>
      get("turns", {
        q: search.value,
        exact: exact.checked,
        since: chosen?.since,
        before: chosen?.before,
        limit: PAGE,
        cursor,
      }),
    draw(turns) {
      if (turns.length) return h("ul.card.rows", turns.map(row));
      if (!search.value.trim())
        return empty(t("No turns yet"), t("Each finished turn of an allowed session is kept here."));
      return empty(
        t("Nothing matches"),
        !exact.checked && t("Exact text also finds parts of words, common words and forgotten turns."),
      );
    },
  });

  function row(turn) {
    const onChange = () => Promise.all([list.refresh(), loadDays()]);
    const words = exact.checked ? [search.value.trim()] : wordsOf(search.value);
    const whole = turn.cut && button(t("Read all"), () => historyDialog(turn.id), ".quiet");
    return h(
      "li.turn",
      { "data-key": turn.id },
      h(".facts", turnFacts(turn)),
      dialogue(turn, words),
      h(".actions", whole, withdrawalButtons(turn.id, !turn.muted, onChange)),
    );
  }

  async function loadDays() {
    // A server may not know the browser's name for its zone. It then goes by its own.
    calendar = await get("days", { zone: Intl.DateTimeFormat().resolvedOptions().timeZone }).catch(() => get("days"));
    if (chosen && !calendar.days.some(({ day }) => day === chosen.day)) {
      chosen = null; // its last turn was erased
      restart();
    }
    drawDays();
  }

  function drawDays() {
    const choice = (day, label, count) =>
      button(
        [h("span", label), h("span.total", number(count))],
        () => ((chosen = day), drawDays(), restart()),
        ".quiet",
        {
          "aria-pressed": String(day?.day === chosen?.day),
        },
      );
    const labelOf = ({ day }) => date(Date.parse(day) / 1000, { dateStyle: "medium", timeZone: "UTC" });
    keepingFocus(daysPlace, () =>
      fill(
        daysPlace,
        choice(null, t("All days"), calendar.total),
        calendar.days.slice(0, daysShown).map((day) => choice(day, labelOf(day), day.turns)),
        calendar.days.length > daysShown && button(t("Earlier days"), () => ((daysShown *= 3), drawDays()), ".link"),
      ),
    );
  }

  restart();
  guarded(loadDays)();
  return [
    heading(t("Archive"), t("Your words and the model's replies, as recall finds them.")),
    h(".filters", search, h("label.check", exact, t("Exact text"))),
    h(".archive", daysPlace, list.element),
  ];
}
