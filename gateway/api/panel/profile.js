// The Profile view: what opens each conversation.

import { get, post } from "./api.js";
import { h } from "./dom.js";
import { historyDialog } from "./history.js";
import { kinds, scopes } from "./labels.js";
import { number, t } from "./language.js";
import { pager } from "./pager.js";
import { badge, button, empty, heading, toast, when, workspaceName } from "./widgets.js";

const groups = () => ({
  held: [t("Held back"), t("These hold a URL, an address or a shell pipeline, so they stand only if you keep them.")],
  saved: [t("Saved profile and rules"), t("Edit or forget these under Memories.")],
  standing: [
    t("Standing statements"),
    t(
      "A conversation gets as many as fit. Keep saves one as a memory for every workspace, and Drop stops it standing.",
    ),
  ],
});

export default function profile() {
  const list = pager({ key: "entries", fetchPage: () => get("profile"), draw });

  function draw(entries) {
    if (!entries.length)
      return empty(t("Nothing stands yet"), t("Rules and preferences that you state in a conversation show here."));
    return Object.entries(groups()).map(([state, [title, hint]]) => {
      const found = entries.filter((each) => each.state === state);
      return (
        found.length > 0 &&
        h(
          "section.group",
          h("h2", title, badge(number(found.length))),
          h("p.muted.hint", hint),
          h("ul.card.rows", found.map(row)),
        )
      );
    });
  }

  async function act(route, id, message) {
    try {
      await post(route, { id });
      toast(message);
    } finally {
      await list.refresh();
    }
  }

  function row({ id, text, kind, workspace, time, state }) {
    const place = workspace === null ? scopes().global : workspaceName(workspace) || t("No workspace");
    const actions =
      state === "saved"
        ? button(t("History"), () => historyDialog(id, list.refresh), ".quiet")
        : [
            button(t("Keep"), () => act("profile/keep", id, t("Kept as a memory, for every workspace.")), ".quiet"),
            button(t("Drop"), () => act("profile/drop", id, t("Dropped. Its turn can still be recalled.")), ".quiet"),
          ];
    const kindName = { ...kinds(), preference: t("Preference") }[kind] ?? t("To remember");
    return h(
      "li.row",
      { "data-key": id },
      h(".body", h("p.text", { dir: "auto" }, text), h(".facts", h("span", kindName), h("span", place), when(time))),
      h(".actions", actions),
    );
  }

  list.restart();
  return [heading(t("Profile"), t("What opens each conversation.")), list.element];
}
