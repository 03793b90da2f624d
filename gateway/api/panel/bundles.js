// Exporting memories to a file, and importing a pasted bundle.

import { get, post } from "./api.js";
import { fill, h } from "./dom.js";
import { workspaceInput } from "./editor.js";
import { scopes } from "./labels.js";
import { phrase, t } from "./language.js";
import { dialog, field, FieldError, select, toast } from "./widgets.js";

export function exportDialog() {
  const format = select(
    [
      ["json", t("JSON, which Import reads")],
      ["markdown", "Markdown"],
    ],
    "json",
    { autofocus: true },
  );
  const scope = select([["", t("Any scope")], ...Object.entries(scopes())], "");

  async function submit() {
    const { bundle, count } = await get("export", { format: format.value, scope: scope.value });
    const href = URL.createObjectURL(new Blob([bundle], { type: "application/octet-stream" }));
    h("a", { href, download: format.value === "json" ? "memories.json" : "memories.md" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    toast(t("Exported {count} memory.|Exported {count} memories.", { count }));
  }

  const content = [
    h(
      "p",
      t(
        "The file holds the memories in use, with their workspaces, kinds and dates. For turns and history too, run memory-gateway export.",
      ),
    ),
    h(".pair", field(t("Format"), format), field(t("Scope"), scope)),
  ];
  dialog(t("Export memories"), content, { submit, label: t("Download") });
}

export function importDialog(onImported) {
  const placeholder = '{"version": 1, "records": [{"scope": "global", "content": "…"}]}';
  const bundle = h("textarea.code", { rows: 8, required: true, autofocus: true, placeholder, spellcheck: "false" });
  const file = h("input", { type: "file", accept: ".json,application/json" });
  file.addEventListener("change", async () => {
    if (file.files.length) bundle.value = await file.files[0].text();
  });
  const scope = select([["", t("As each record says")], ...Object.entries(scopes())], "");
  const [workspace, suggestions] = workspaceInput();
  const report = h("div", { role: "status" });

  async function submit() {
    const answer = await post("import", {
      bundle: bundle.value,
      scope: scope.value || null,
      workspace: workspace.value.trim(),
    }).catch((error) => {
      throw error.status === 400 ? new FieldError(bundle, error.message) : error;
    });
    const summary = t("Imported: {imported}. Already there: {skipped}.", answer);
    await onImported();
    if (!answer.refused.length) return toast(summary);
    fill(
      report,
      h("p", summary, " ", t("Not taken:")),
      h(
        "ul.notes",
        answer.refused.map((why) => h("li", phrase(why))),
      ),
    );
    return false;
  }

  const content = [
    field(t("File"), file),
    field(t("Bundle"), bundle, t("Paste a JSON export of this gateway or of dsh-long-term-memory.")),
    h(
      ".pair",
      field(t("Scope"), scope),
      field(t("Workspace"), workspace, t("For records of the workspace scope, in place of their own.")),
    ),
    suggestions,
    report,
  ];
  dialog(t("Import memories"), content, { submit, label: t("Import") });
}
