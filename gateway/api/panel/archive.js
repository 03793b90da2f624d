// The Archive view: turns by day, or by search.

import { get } from "./api.js";
import { debounced, fill, h, wordsOf } from "./dom.js";
import { workspaceInput } from "./editor.js";
import { historyDialog } from "./history.js";
import { date, number, t } from "./language.js";
import { pager } from "./pager.js";
import { dialogue, turnFacts, withdrawalButtons } from "./records.js";
import { button, empty, guarded, heading, keepingFocus } from "./widgets.js";

const PAGE = 25;
const DAYS_A_PAGE = 30;

export default function archive({ asked }) {
  const onEdit = debounced(restart, 250);
  const search = h("input", {
    type: "search",
    placeholder: t("Search turns"),
    "aria-label": t("Search turns"),
    value: asked.get("q"),
    oninput: onEdit,
  });
  const exact = h("input", { type: "checkbox", checked: asked.has("exact"), onchange: restart });
  const filter = (name, label) => ({ value: asked.get(name), placeholder: label, "aria-label": label, oninput: onEdit });
  const [workspace, suggestions] = workspaceInput(filter("workspace", t("Workspace")));
  const session = h("input.narrow", filter("session", t("Session")));
  const day = h("input.narrow", { type: "date", ...filter("day", t("Day")) });
  workspace.classList.add("narrow");
  const daysPlace = h(".days", { role: "group", "aria-label": t("Days") });
  let calendar = { days: [], total: 0 };
  let daysShown = DAYS_A_PAGE;

  const filters = () => ({
    q: search.value,
    exact: exact.checked || "",
    workspace: workspace.value.trim(),
    session: session.value.trim(),
  });

  /** Keeps the search in the address, so that a reload or a bookmark finds it again. */
  function restart() {
    const given = new URLSearchParams(Object.entries({ ...filters(), day: day.value }).filter(([, value]) => value));
    if (search.isConnected) history.replaceState(null, "", given.size ? `#archive?${given}` : "#archive");
    drawDays();
    return list.restart();
  }

  const list = pager({
    key: "turns",
    isLive: () => !search.value.trim(), // a search can read the whole archive
    onNews: guarded(loadDays),
    fetchPage: (cursor) => get("turns", { ...filters(), ...boundsOf(day.value), limit: PAGE, cursor }),
    draw(turns) {
      if (turns.length) return h("ul.card.rows", turns.map(row));
      if (![search, workspace, session, day].some((each) => each.value.trim()))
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
    drawDays();
  }

  function drawDays() {
    const choice = (value, label, count) =>
      button(
        [h("span", label), h("span.total", number(count))],
        () => ((day.value = value), restart()),
        ".quiet",
        {
          "aria-pressed": String(value === day.value),
        },
      );
    const labelOf = ({ day }) => date(Date.parse(day) / 1000, { dateStyle: "medium", timeZone: "UTC" });
    keepingFocus(daysPlace, () =>
      fill(
        daysPlace,
        choice("", t("All days"), calendar.total),
        calendar.days.slice(0, daysShown).map((each) => choice(each.day, labelOf(each), each.turns)),
        calendar.days.length > daysShown && button(t("Earlier days"), () => ((daysShown *= 3), drawDays()), ".link"),
      ),
    );
  }

  restart();
  guarded(loadDays)();
  return [
    heading(t("Archive"), t("Your words and the model's replies, as recall finds them.")),
    h(".filters", search, h("label.check", exact, t("Exact text"))),
    h(".filters", workspace, suggestions, session, day),
    h(".archive", daysPlace, list.element),
  ];
}

/** The midnights around a day, in the browser's zone. */
function boundsOf(day) {
  const midnight = (hours) => Math.max(0, new Date(`${day}T00:00`).setHours(hours) / 1000);
  return day ? { since: midnight(0), before: midnight(24) } : {};
}
