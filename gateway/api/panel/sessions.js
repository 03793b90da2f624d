// The Sessions view: who was seen, and the lists that decide.

import { get, post } from "./api.js";
import { fill, h } from "./dom.js";
import { agentName } from "./labels.js";
import { t } from "./language.js";
import {
  badge,
  button,
  empty,
  failedToLoad,
  FieldError,
  guarded,
  heading,
  iconButton,
  isInUse,
  keepingFocus,
  repeatWhileShown,
  select,
  when,
} from "./widgets.js";

const PAGE = 20;
const listNames = () => ({
  allow: t("Allowed"),
  exclude: t("Excluded"),
  read_only: t("Read-only"),
  exclude_workspaces: t("Excluded workspaces"),
});

export default function sessions() {
  const seenPlace = h("div");
  const listsPlace = h("div");
  let shown = PAGE;
  let drawn = "";
  let order = [];

  async function refresh() {
    const [seen, policy] = await Promise.all([get("sessions"), get("policy")]);
    if (isInUse(seenPlace)) seen.sessions.sort((a, b) => placeOf(a) - placeOf(b));
    order = seen.sessions.map(keyOf);
    const state = JSON.stringify([seen, policy, shown, Math.floor(Date.now() / 60_000)]);
    if (state === drawn) return;
    drawn = state;
    keepingFocus(seenPlace, () => fill(seenPlace, drawSeen(seen.sessions, policy)));
    keepingFocus(listsPlace, () => fill(listsPlace, drawLists(policy)));
  }

  const keyOf = (session) => session.names.at(-1) ?? "";
  const placeOf = (session) => (order.includes(keyOf(session)) ? order.indexOf(keyOf(session)) : order.length);
  const change = (list, entry, present) => post("policy", { list, entry, present }).then(refresh);

  function drawSeen(all, policy) {
    if (!all.length) {
      const hint = t("Point an agent's base URL at {url} and it will show here.", {
        url: `${location.origin}/s/NAME/v1`,
      });
      return empty(t("No request since the gateway started"), hint);
    }
    const more = all.length > shown && button(t("Show more"), () => ((shown += PAGE), refresh()), ".more");
    return [
      h(
        "ul.card.rows",
        all.slice(0, shown).map((session) => row(session, policy)),
      ),
      more,
    ];
  }

  function row(session, policy) {
    const state = session.on
      ? badge(t("On"), "good")
      : badge(t("Off"), session.reason.includes("excluded") ? "bad" : "plain");
    return h(
      "li.row.session",
      { "data-key": keyOf(session) },
      state,
      h(
        ".body",
        session.names.map((name) => h(".name", h("code", name), h(".actions", switches(name, session, policy)))),
        !session.names.length && h(".name", t("No name")),
        h(
          ".facts",
          h("span.why", t(session.why)),
          session.entry && h("code", session.entry),
          session.agent && h("span", agentName(session.agent)),
          session.workspace && h("span", session.workspace),
          h("span", t("{count} request|{count} requests", { count: session.requests })),
          when(session.time),
        ),
      ),
    );
  }

  function switches(name, session, policy) {
    const entry = literal(name);
    const listed = policy.lists.exclude.find((each) =>
      [name, entry].some((text) => text.toLowerCase() === each.entry.toLowerCase()),
    );
    const action = (label, list, text, present) =>
      button(label, () => change(list, text, present), ".small", { "aria-label": `${label}: ${name}` });
    if (listed) return !listed.fixed && action(t("Stop excluding"), "exclude", listed.entry, false);
    return [
      ["not-allowed", "no-policy"].includes(session.reason) && action(t("Allow"), "allow", entry, true),
      action(t("Exclude"), "exclude", entry, true),
    ];
  }

  function drawLists({ lists, allow_all: allowAll, own, unlisted }) {
    const chip = (list, { entry, fixed }) =>
      h(
        "span.chip",
        { "data-key": `${list} ${entry}`, title: fixed && t("Set in the policy file") },
        h("code", entry),
        !fixed && iconButton("close", t("Remove {entry}", { entry }), () => change(list, entry, false)),
      );
    const allowed = unlisted ? t("Those that the operator allows") : allowAll && t("Every named session");
    const nothing = (list) => h("span.muted", (list === "allow" && allowed) || t("None"));
    return [
      h(
        "dl.lists",
        Object.entries(listNames()).map(([list, title]) => [
          h("dt", title),
          h(
            "dd",
            lists[list].map((each) => chip(list, each)),
            (!lists[list].length || (list === "allow" && unlisted)) && nothing(list),
          ),
        ]),
      ),
      h(
        "p.muted",
        t("An exclusion always wins."),
        " ",
        own ? t("Changes are kept in the store, for this owner.") : t("Changes are saved to the policy file."),
      ),
    ];
  }

  const entry = h("input", {
    required: true,
    placeholder: t("A name, or a glob such as notes-*"),
    "aria-label": t("Entry"),
  });
  const list = select(Object.entries(listNames()), "allow", { "aria-label": t("List") });
  const onsubmit = guarded(async () => {
    await change(list.value, entry.value, true).catch((error) => {
      throw new FieldError(entry, error.message);
    });
    entry.value = "";
  });

  const load = () => refresh().catch((error) => fill(seenPlace, failedToLoad(error, load)));
  load();
  repeatWhileShown(seenPlace, 3, refresh);
  return [
    heading(t("Sessions"), t("Memory is off for a session until you allow one of its names.")),
    h("section.group", h("h2", t("Seen lately")), seenPlace),
    h(
      "section.group",
      h("h2", t("Policy")),
      h(".card.padded", listsPlace, h("form.filters", { onsubmit }, entry, list, h("button", t("Add")))),
    ),
  ];
}

/** Entries are globs, and a click on a session that calls itself "*" must not switch all the others. */
function literal(name) {
  return name.replace(/[*?[]/g, "[$&]");
}
