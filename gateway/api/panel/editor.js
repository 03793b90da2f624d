// The form that adds a memory, or a new version of one.

import { get, post } from "./api.js";
import { fill, h } from "./dom.js";
import { duration, kinds, scopes } from "./labels.js";
import { t } from "./language.js";
import { dialog, field, FieldError, select, splitList, toast } from "./widgets.js";

/** An input that suggests the known workspaces, and the list that must go on the page with it. */
export function workspaceInput(attributes = {}) {
  const suggestions = h("datalist", { id: "workspaces" });
  const suggest = ({ workspaces }) =>
    fill(
      suggestions,
      workspaces.map(({ name }) => name && h("option", { value: name })),
    );
  get("workspaces").then(suggest, () => {}); // it works without them
  return [h("input", { list: "workspaces", autocomplete: "off", ...attributes }), suggestions];
}

export function editorDialog(record, onSaved) {
  const labels = (name) => h("input", { value: record?.[name].join(", ") });
  const content = h("textarea", { rows: 4, required: true, autofocus: true, dir: "auto" }, record?.content);
  const [workspace, suggestions] = workspaceInput({
    value: record?.workspace,
    readonly: Boolean(record?.workspace),
    required: record?.scope !== "workspace",
    pattern: ".*\\S.*",
  });
  const workspaceField = field(t("Workspace"), workspace);
  const showWorkspace = () => {
    workspaceField.hidden = workspace.disabled = scope.value !== "workspace";
  };
  const scope = select(Object.entries(scopes()), record?.scope ?? "global", { onchange: showWorkspace });
  const kind = select([["", t("Automatic")], ...Object.entries(kinds())], record?.kind ?? "");
  const lists = { tags: labels("tags"), entities: labels("entities"), aliases: labels("aliases") };
  const ttl = h("input", { value: record?.ttl ? duration(record.ttl) : "" });
  const lastDay = h("input", { type: "date", value: record?.validUntil && isoDay(record.validUntil - 1) });
  showWorkspace();

  function blame(error) {
    if (![400, 409, 422].includes(error.status)) throw error;
    const longest = Object.values(lists).sort((a, b) => b.value.length - a.value.length)[0];
    const causes = { "is not a duration": ttl, "is not a date": lastDay, "tags, entities and aliases": longest };
    const cause = Object.keys(causes).find((each) => error.english.includes(each));
    throw new FieldError(causes[cause] ?? content, error.message);
  }

  async function submit() {
    // What was not touched is left to the write path, which carries it over from the version before.
    const edited = Object.entries(lists).filter(([, input]) => input.value !== input.defaultValue);
    const isSameDay = lastDay.value === lastDay.defaultValue;
    const until = lastDay.value ? (isSameDay ? record.validUntil : endOf(lastDay.value)) : null;
    if (until && until <= Date.now())
      throw new FieldError(lastDay, t("Its last day has gone. Choose a later one, or clear it."));
    if (kind.value === "temporary" && !until && !ttl.value.trim())
      throw new FieldError(ttl, t("A temporary memory needs this, or a last day."));
    const saved = await post("put", {
      id: record?.id,
      content: content.value,
      scope: scope.value,
      workspace: scope.value === "workspace" ? workspace.value.trim() : "",
      kind: (kind.value !== record?.kind && kind.value) || null,
      ttl: ttl.value.trim() || null,
      valid_until: until && until / 1000,
      inherits_lifetime: !record,
      ...Object.fromEntries(edited.map(([name, input]) => [name, splitLabels(input.value, record?.[name])])),
    }).catch(blame);
    toast(saved.record.content.includes("[REDACTED: ") ? t("Saved. A secret in it was not stored.") : t("Saved."));
    await onSaved();
  }

  const form = [
    field(t("Memory"), content, record && t("Saving makes a new version and keeps the old one.")),
    h(".pair", field(t("Scope"), scope), field(t("Kind"), kind)),
    workspaceField,
    suggestions,
    field(t("Tags"), lists.tags, t("Separate them with commas.")),
    h(
      "details",
      h("summary", t("More options")),
      h(
        ".pair",
        field(t("Entities"), lists.entities, t("Who or what it is about.")),
        field(t("Aliases"), lists.aliases, t("Other words to find it by.")),
        field(t("May go stale after"), ttl, t("Such as 12h, 3d or 6mo.")),
        field(t("Last day"), lastDay, t("It is not recalled after this.")),
      ),
    ),
  ];
  dialog(record ? t("Edit memory") : t("Add memory"), form, { submit, label: t("Save") });
}

/** A label that had a comma in it stays whole. */
function splitLabels(text, before = []) {
  const whole = before.filter((each) => /[,，]/.test(each) && text.includes(each));
  return [...whole, ...splitList(whole.reduce((rest, each) => rest.replace(each, ""), text))];
}

/** The midnight that ends a day, in the browser's zone. */
function endOf(day) {
  return new Date(`${day}T00:00`).setHours(24);
}

function isoDay(milliseconds) {
  const local = milliseconds - new Date(milliseconds).getTimezoneOffset() * 60_000;
  return new Date(local).toISOString().slice(0, 10);
}
