// The Archive view: conversations, the turns of one, or the turns that a search finds.

import { get } from "./api.js";
import { debounced, fill, h, wordsOf } from "./dom.js";
import { workspaceInput } from "./editor.js";
import { historyDialog } from "./history.js";
import { date, number, period, t } from "./language.js";
import { pager } from "./pager.js";
import { dialogue, turnFacts, withdrawalButtons } from "./records.js";
import { button, empty, guarded, heading, keepingFocus, workspaceName } from "./widgets.js";

const PAGE = 25;
const DAYS_A_PAGE = 30;

export default function archive({ asked }) {
  return asked.has("conversation") ? conversation(asked) : overview(asked);
}

function overview(asked) {
  const onEdit = debounced(restart, 250);
  const search = h("input", {
    type: "search",
    placeholder: t("Search turns"),
    "aria-label": t("Search turns"),
    value: asked.get("q"),
    oninput: onEdit,
  });
  const exact = h("input", { type: "checkbox", checked: asked.has("exact"), onchange: restart });
  const filter = (name, label) => ({
    value: asked.get(name),
    placeholder: label,
    "aria-label": label,
    oninput: onEdit,
  });
  const [workspace, suggestions] = workspaceInput(filter("workspace", t("Workspace")));
  const session = h("input.narrow", filter("session", t("Session")));
  const day = h("input.narrow", { type: "date", ...filter("day", t("Day")) });
  workspace.classList.add("narrow");
  const daysPlace = h(".days", { role: "group", "aria-label": t("Days") });
  let calendar = { days: [], total: 0 };
  let daysShown = DAYS_A_PAGE;

  const where = () => ({ workspace: workspace.value.trim(), session: session.value.trim() });
  const what = () => ({ q: search.value.trim(), exact: exact.checked || "" });
  const address = () =>
    new URLSearchParams(Object.entries({ ...what(), ...where(), day: day.value }).filter(([, value]) => value));

  /** Keeps the search in the address, so that a reload, a bookmark or Back finds it again. */
  function restart() {
    if (search.isConnected) history.replaceState(null, "", archiveAt(address()));
    drawDays();
    return list.restart();
  }

  async function fetchPage(cursor) {
    const query = { ...where(), ...boundsOf(day.value), limit: PAGE, cursor };
    const page = await (what().q ? get("turns", { ...query, ...what() }) : get("conversations", query));
    return { ...page, rows: page.turns ?? page.conversations };
  }

  const list = pager({
    key: "rows",
    isLive: () => !what().q, // a search can read the whole archive
    onNews: guarded(loadDays),
    fetchPage,
    draw(rows, answer) {
      if (rows.length) return h("ul.card.rows", rows.map(answer.turns ? foundRow : conversationRow));
      if (!address().size) return empty(t("No turns yet"), t("Each finished turn of an allowed session is kept here."));
      return empty(
        t("Nothing matches"),
        what().q && !exact.checked && t("Exact text also finds parts of words, common words and forgotten turns."),
      );
    },
  });

  const opener = (label, id) =>
    button(label, () => (location.hash = archiveAt([...address(), ["conversation", id]])), ".quiet");

  function foundRow(turn) {
    const words = exact.checked ? [what().q] : wordsOf(what().q);
    return turnRow(turn, words, () => Promise.all([list.refresh(), loadDays()]), opener(t("Conversation"), turn.id));
  }

  function conversationRow({ id, opening, started, time, turns, sessions, workspace }) {
    return h(
      "li.row",
      { "data-key": id },
      h(
        ".body",
        h("p.text.brief", { dir: "auto" }, opening),
        h(
          ".facts",
          h("time", period(started, time)),
          h("span", t("{count} turn|{count} turns", { count: turns })),
          h("span", { title: sessions.join(", ") }, sessions[0]),
          workspaceName(workspace),
        ),
      ),
      h(".actions", opener(t("Open"), id)),
    );
  }

  async function loadDays() {
    // A server may not know the browser's name for its zone. It then goes by its own.
    calendar = await get("days", { zone: Intl.DateTimeFormat().resolvedOptions().timeZone }).catch(() => get("days"));
    drawDays();
  }

  function drawDays() {
    const choice = (value, label, count) =>
      button([h("span", label), h("span.total", number(count))], () => ((day.value = value), restart()), ".quiet", {
        "aria-pressed": String(value === day.value),
      });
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
    h(".archive", list.element, daysPlace), // in that order, so that Tab need not pass every day
  ];
}

function conversation(asked) {
  const words = wordsOf(asked.get("q") ?? "");
  const back = [...asked].filter(([name]) => name !== "conversation");
  let ids = [asked.get("conversation")];
  let place = 0;

  /** Any of its turns names it, so another takes over from one that is erased. */
  async function fetchPage(cursor) {
    const page = await get("conversation", { id: ids[0], cursor, limit: 2 * PAGE });
    if (page.turns.length || cursor || ids.length === 1) return page;
    ids.shift();
    if (list.element.isConnected) history.replaceState(null, "", archiveAt([...back, ["conversation", ids[0]]]));
    return fetchPage(cursor);
  }

  const list = pager({
    key: "turns",
    fetchPage,
    draw(turns, answer) {
      place = answer.place;
      ids = [...new Set([ids[0], ...turns.map((turn) => turn.id)])];
      if (!turns.length) return empty(t("No longer stored"));
      return h(
        "ul.card.rows",
        turns.map((turn) => turnRow(turn, words, list.refresh)),
      );
    },
  });

  list.restart().then(async () => {
    if (place <= 1) return;
    await list.showAtLeast(place);
    list.element.querySelectorAll(".turn")[place - 1]?.scrollIntoView();
  });
  const leave = button(t("Back to the archive"), () => (location.hash = archiveAt(back)));
  return [heading(t("Conversation"), t("From its first turn on."), leave), list.element];
}

function turnRow(turn, words, onChange, ...moreActions) {
  const whole = turn.cut && button(t("Read all"), () => historyDialog(turn.id), ".quiet");
  return h(
    "li.turn",
    { "data-key": turn.id },
    h(".facts", turnFacts(turn)),
    dialogue(turn, words),
    h(".actions", moreActions, whole, withdrawalButtons(turn.id, turn.words || turn.reply, !turn.muted, onChange)),
  );
}

function archiveAt(query) {
  return `#archive?${new URLSearchParams(query)}`.replace(/\?$/, "");
}

/** The midnights around a day, in the browser's zone. */
function boundsOf(day) {
  const midnight = (hours) => Math.max(0, new Date(`${day}T00:00`).setHours(hours) / 1000);
  return day ? { since: midnight(0), before: midnight(24) } : {};
}
