// The look at what an erase would take, before it is confirmed.

import { post } from "./api.js";
import { fill, h } from "./dom.js";
import { number, phrase, t } from "./language.js";
import { badge, dialog, guarded, keepingFocus, toast } from "./widgets.js";

const countNames = () => ({
  memories: t("Memory versions"),
  turns: t("Turns"),
  candidates: t("Candidates"),
  receipts: t("Receipts"),
  replay_records: t("Replay records"),
});

export async function eraseDialog(id, onChange) {
  const place = h(".erase-plan");
  let keep = []; // always that of the plan on show

  async function preview(wanted) {
    const plan = await post("erase", { ids: [id], keep: wanted });
    keep = wanted;
    keepingFocus(place, () => fill(place, draw(plan)));
  }

  // The box changes only with the plan, so the two never disagree.
  const toggle = guarded(({ target: { value } }) =>
    preview(keep.includes(value) ? keep.filter((each) => each !== value) : [...keep, value]),
  );

  function row(each, isOptional) {
    const box = h("input", { type: "checkbox", value: each.id, checked: keep.includes(each.id), onclick: toggle });
    return h(
      "li",
      { "data-key": each.id },
      h("p.text", { dir: "auto" }, each.text),
      each.reply && h("p.text.muted", { dir: "auto" }, each.reply),
      h(
        ".facts",
        h("span", each.type === "turn" ? t("Turn") : t("Memory"), " ", h("code", each.id)),
        h("span", phrase(each.reason)),
        isOptional && h("label.check", box, t("Leave as it is")),
      ),
    );
  }

  function draw(plan) {
    const part = (title, rows, isOptional) =>
      rows.length > 0 &&
      h(
        "section",
        h("h3", title),
        h(
          "ul.quotes",
          rows.map((each) => row(each, isOptional(each))),
        ),
      );
    const counts = Object.entries(plan.counts).filter(([, count]) => count);
    return [
      h(
        ".facts",
        counts.map(([name, count]) => badge(`${countNames()[name] ?? name}: ${number(count)}`, "bad")),
      ),
      part(t("Erased for good"), plan.taken, (each) => each.linked),
      part(t("Kept, but no longer recalled"), plan.muted, () => true),
      part(t("Stays"), plan.stays, (each) => keep.includes(each.id)),
      h(
        "details",
        h("summary", t("What an erase cannot reach")),
        h(
          "ul.notes",
          plan.out_of_reach.map((each) => h("li", t(each))),
        ),
      ),
    ];
  }

  async function submit() {
    if (place.querySelector("[aria-busy]")) return false; // a row is being left out
    const { problems } = await post("erase", { ids: [id], keep, confirm: true });
    await onChange();
    if (problems.length)
      throw new Error(
        t("Erased from the store, but a copy may be left: {problems}", { problems: problems.join("; ") }),
      );
    toast(t("Erased."));
  }

  await preview([]);
  const content = [h("p", t("This cannot be undone.")), place];
  dialog(t("Erase for good?"), content, { submit, label: t("Erase for good"), danger: true });
}
