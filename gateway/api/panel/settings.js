// The Settings view. Only what was changed is sent, so the rest of config.toml stays as it was written.

import { get, post } from "./api.js";
import { fill, h } from "./dom.js";
import { phrase, t } from "./language.js";
import {
  badge,
  dialog,
  failedToLoad,
  failure,
  field,
  FieldError,
  guarded,
  heading,
  select,
  splitList,
  toast,
} from "./widgets.js";

const NUMBERS = {
  max_results: { min: 1 },
  max_rounds: { min: 1 },
  max_receipts: { min: 1 },
  summarize_after_seconds: { step: "any" },
};

/** Edited values by "section.key". They outlast the view, until they are saved or discarded. */
export const unsaved = new Map();

// By section and key: the label, the hint and, for a choice, its options.
const sections = () => ({
  recall: [
    t("Recall"),
    {
      mode: [
        t("What is recalled"),
        t("Relevant picks up to four items by keyword."),
        { relevant: t("Relevant"), recent: t("Most recent"), full: t("Everything that fits"), off: t("Nothing") },
      ],
      turns: [
        t("Turns come from"),
        t("Memories of other workspaces stay out either way."),
        { workspace: t("The same workspace"), shared: t("The same workspace, or none"), all: t("Every workspace") },
      ],
      tags: [t("Only these tags"), t("Applies to Most recent. Separate them with commas.")],
      recall_chars: [t("Characters for recalled items"), t("For all the items of one turn together.")],
      profile_chars: [t("Characters for the profile"), t("Sent once in each conversation.")],
      learn: [t("Learn rules and preferences"), t("What you lay down in a conversation opens the later ones.")],
      resume: [
        t("Say where you left off"),
        t("Gives a new conversation the end of the last one."),
        { asked: t("When asked"), always: t("In every conversation"), never: t("Not at all") },
      ],
      fixes: [t("Recall fixes"), t("When a tool shows an error that was met before.")],
      share_local: [t("Share with hosted models"), t("Lets what you said to a local model reach a hosted one.")],
      replay: [t("Replay earlier blocks"), t("Keeps prompt caches working. Switch it off for a small context window.")],
    },
  ],
  tools: [
    t("Memory tools"),
    {
      mode: [
        t("Offer the tools"),
        t("Adding tools can break a client that expects none."),
        { auto: t("If the client has tools"), always: t("Always"), never: t("Never") },
      ],
      max_results: [t("Results for each call"), t("The most that a search or a list gives the model.")],
      max_rounds: [t("Tool rounds for each reply"), t("After these, the model must answer.")],
      remind_after: [t("Remind to consolidate after"), t("A number of unread turns. 0 means never.")],
    },
  ],
  writes: [
    t("Writes"),
    {
      approval: [t("Ask me before a model changes memories"), t("Its changes wait under Candidates.")],
      scan: [t("Scan for injected instructions"), t("Refuses and blocks text that reads as an order to a model.")],
      auto_summarize: [
        t("Summarize finished turns"),
        t("Calls the model to pick out lasting facts, which costs tokens."),
      ],
      summarize_after_seconds: [t("Seconds before a summary"), t("How long a session must be quiet first.")],
      char_limit: [
        t("Characters in each scope"),
        t("When a scope is full, its least used memories retire. 0 means no limit."),
      ],
      compress_with_model: [t("Let the model merge memories"), t("Tried first when a scope is full.")],
    },
  ],
  store: [
    t("Retention"),
    {
      retention_days: [t("Erase turns after this many days"), t("0 keeps them for ever. Memories stay.")],
      max_receipts: [t("Receipts to keep"), t("The oldest go first.")],
    },
  ],
});

export default function settings({ me }) {
  const place = h("div");
  const lead = me.operator
    ? t("Saved to config.toml with its comments kept, and in force from the next request.")
    : t("These hold for every owner, so only the operator can change them.");

  function draw(config) {
    const inputs = [];
    const groups = Object.entries(sections()).map(([section, [title, keys]]) => {
      const rows = Object.entries(keys).map(([key, [label, hint, options]]) => {
        const name = `${section}.${key}`;
        const input = inputFor(unsaved.get(name) ?? config[section][key], options, NUMBERS[key]);
        inputs.push({ name, section, key, ...input });
        return field(label, input.element, [hint, overrides(config.upstreams, name, options)]);
      });
      return h(
        "section.group",
        h("h2", title),
        h("fieldset.card.settings", { disabled: !me.operator, "aria-label": title }, rows),
      );
    });

    function noteEdits() {
      for (const { name, section, key, read } of inputs) {
        if (JSON.stringify(read()) === JSON.stringify(config[section][key])) unsaved.delete(name);
        else unsaved.set(name, read());
      }
      bar.hidden = !unsaved.size;
    }
    function blame(error) {
      const wrong = inputs.find(({ name }) => error.english.startsWith(`${name}: `));
      throw wrong ? new FieldError(wrong.element, phrase(error.english.slice(wrong.name.length + 2))) : error;
    }
    function startOver(saved) {
      unsaved.clear();
      draw(saved);
      place.closest("main")?.focus({ preventScroll: true });
    }
    async function save() {
      const patch = {};
      for (const { name, section, key } of inputs)
        if (unsaved.has(name)) (patch[section] ??= {})[key] = unsaved.get(name);
      startOver(await post("config", patch).catch(blame));
      toast(t("Saved."));
    }
    const bar = h(
      ".save-bar",
      { hidden: !unsaved.size },
      h("span", t("You have unsaved changes.")),
      failure(),
      h("button", { type: "button", onclick: () => startOver(config) }, t("Discard")),
      h("button.primary", t("Save")),
    );
    const days = () => unsaved.get("store.retention_days");
    const form = h(
      "form.inline-errors",
      { oninput: noteEdits, onsubmit: guarded(() => (days() > 0 ? confirmRetention(days(), save) : save())) },
      groups,
      config.upstreams.length > 0 && upstreams(config.upstreams),
      bar,
    );
    fill(place, form);
  }

  const load = () => get("config").then(draw, (error) => fill(place, failedToLoad(error, load)));
  load();
  return [
    heading(t("Settings"), lead),
    me.operator &&
      me.shared &&
      h(
        "p.notice",
        t("Each replica reads its own config.toml. A change here reaches only this one, unless they share the file."),
      ),
    place,
  ];
}

/** Names the upstreams for which a setting does not hold, since they have their own value. */
function overrides(all, name, options = { true: t("On"), false: t("Off") }) {
  return all
    .filter((each) => name in each.overrides)
    .map(({ name: upstream, overrides: { [name]: value } }) =>
      h("span.override", t("{upstream} has its own: {value}", { upstream, value: options[value] ?? value })),
    );
}

function inputFor(value, options, limits) {
  let element;
  if (options) {
    element = select(Object.entries(options), value);
    return { element, read: () => element.value };
  }
  if (typeof value === "boolean") {
    element = h("input.switch", { type: "checkbox", role: "switch", checked: value });
    return { element, read: () => element.checked };
  }
  if (typeof value === "number") {
    element = h("input", { type: "number", min: 0, max: 1e15, required: true, value, ...limits });
    return { element, read: () => element.valueAsNumber };
  }
  element = h("input", { value: value.join(", ") });
  return { element, read: () => splitList(element.value) };
}

function confirmRetention(count, submit) {
  const warning = t(
    "Turns older than {count} day will be erased for good.|Turns older than {count} days will be erased for good.",
    { count },
  );
  dialog(t("Erase old turns?"), h("p", warning), { submit, label: t("Save and erase"), danger: true });
}

function upstreams(all) {
  const row = (each) =>
    h(
      "li.row",
      h(".body", h("p", each.name, " ", each.default && badge(t("Default"), "info")), h(".facts", h("code", each.url))),
    );
  return h(
    "section.group",
    h("h2", t("Upstreams"), h("span.total", t("Change them in config.toml."))),
    h("ul.card.rows", all.map(row)),
  );
}
