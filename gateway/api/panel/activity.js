// The Activity view: the chart, a box to try a prompt, and requests as they happen.

import { get, post } from "./api.js";
import { chart } from "./chart.js";
import { fill, h } from "./dom.js";
import { workspaceInput } from "./editor.js";
import { agentName } from "./labels.js";
import { percent, phrase, t } from "./language.js";
import { pager } from "./pager.js";
import { recallReport, receiptDialog } from "./receipt.js";
import { badge, button, empty, failure, guarded, heading, select, setOptions, when, workspaceName } from "./widgets.js";

const PAGE = 25;

export default function activity() {
  const traffic = chart();
  const list = pager({
    key: "receipts",
    onNews: () => traffic.markStale(),
    fetchPage: (cursor) => get("receipts", { cursor, limit: PAGE }),
    draw: (requests) =>
      requests.length
        ? h("ul.card.rows", requests.map(row))
        : empty(
            t("No requests with memory on yet"),
            t("A session that is off leaves no receipt. Look for it under Sessions."),
          ),
  });

  list.restart();
  return [
    heading(t("Activity"), t("What memory did for each request, and why.")),
    traffic.element,
    h("section.group", h("h2", t("Try a prompt"), h("span.total", t("Nothing is stored."))), trial()),
    h("section.group", h("h2", t("Requests"), badge(t("Live"), "good")), list.element),
  ];
}

function row(request) {
  const sum = (kind) => request.rounds.reduce((total, round) => total + round[kind], 0);
  return h(
    "li.row",
    { "data-key": request.id },
    h(
      ".body",
      request.words
        ? h("p.text.brief", { dir: "auto" }, request.words)
        : h("p.muted", request.notes.length ? phrase(request.notes[0]) : t("Its words are not in the archive.")),
      h(
        ".facts",
        request.recalled
          ? badge(t("{count} recalled", { count: request.recalled }), "good")
          : request.chars
            ? badge(t("Profile or notices"), "good")
            : !request.tool_calls.length && badge(t("Nothing recalled")),
        [...new Set(request.tool_calls)].map((name) => badge(name, "info")),
        when(request.time),
        h("span", { title: request.sessions.join(", ") }, request.sessions[0]),
        request.agent && h("span", agentName(request.agent)),
        workspaceName(request.workspace),
        sum("input") > 0 && h("span", t("{share} cached", { share: percent(sum("cached"), sum("input")) })),
      ),
    ),
    h(
      ".actions",
      button(t("Receipt"), () => receiptDialog(request.id), ".quiet"),
    ),
  );
}

function trial() {
  const prompt = h("input", {
    required: true,
    dir: "auto",
    placeholder: t("What would this message recall?"),
    "aria-label": t("Prompt"),
  });
  const [workspace, suggestions] = workspaceInput({ placeholder: t("No workspace"), "aria-label": t("Workspace") });
  const upstream = select([], "", { hidden: true, "aria-label": t("Upstream") });
  const tools = h("input", { type: "checkbox" });
  const result = h(".result", { "aria-live": "polite" });
  const onsubmit = guarded(async () => {
    const given = { prompt: prompt.value, workspace: workspace.value.trim(), upstream: upstream.value || null };
    fill(result);
    fill(result, recallReport(await post("try", { ...given, tools: tools.checked })));
  });
  const offer = ({ upstreams }) => {
    setOptions(upstream, [["", t("Default upstream")], ...upstreams.map(({ name }) => [name, name])]);
    upstream.hidden = !upstreams.length;
  };
  get("config").then(offer, () => {}); // it works without them
  workspace.classList.add("narrow");
  return h(
    "form.card.padded.inline-errors",
    { onsubmit },
    h(".filters", prompt, h("button.primary", t("Try"))),
    h(".filters", workspace, suggestions, upstream, h("label.check", tools, t("The client has tools"))),
    failure(),
    result,
  );
}
