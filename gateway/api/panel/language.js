// English text is its own key. Dates and numbers follow the language too.

import chineseForMemories from "./chinese-memories.js";
import chineseForServer from "./chinese-server.js";
import chineseForViews from "./chinese-views.js";

const chinese = { ...chineseForMemories, ...chineseForViews };
const phrases = Object.entries(chineseForServer).map(([english, translated]) => [
  new RegExp(`^${english.replace(/[\\^$.*+?()[\]|]/g, "\\$&").replaceAll("{}", "(.*?)")}$`, "s"),
  translated,
]);
const CHOICE = "memory-gateway.language";

export function language() {
  return localStorage.getItem(CHOICE) ?? (navigator.language.startsWith("zh") ? "zh-CN" : "en");
}

export function switchLanguage() {
  localStorage.setItem(CHOICE, language() === "en" ? "zh-CN" : "en");
}

/** In "{count} turn|{count} turns", the form before the bar is for a count of one. */
export function t(english, values = {}) {
  const translated = language() !== "en" && Object.hasOwn(chinese, english) ? chinese[english] : english;
  const forms = "count" in values ? translated.split("|") : [translated];
  return (values.count === 1 ? forms[0] : forms.at(-1)).replace(/\{(\w+)\}/g, (whole, name) => {
    const value = Object.hasOwn(values, name) ? values[name] : whole;
    return typeof value === "number" ? number(value) : value;
  });
}

/** One of the gateway's own phrases, which may hold values and further phrases. An unknown one stays in English. */
export function phrase(english) {
  if (language() === "en" || Object.hasOwn(chinese, english)) return t(english);
  for (const [pattern, translated] of phrases) {
    const values = english.match(pattern);
    if (values) return translated.replace(/\{(\d)\}/g, (_, place) => phrase(values[place]));
  }
  return english;
}

export function number(value) {
  return value.toLocaleString(language());
}

export function percent(part, whole) {
  return whole ? `${Math.round((100 * part) / whole)}%` : "–";
}

export function date(seconds, options = { dateStyle: "medium", timeStyle: "short" }) {
  return new Date(seconds * 1000).toLocaleString(language(), options);
}

export function period(from, to) {
  return new Intl.DateTimeFormat(language(), { dateStyle: "medium", timeStyle: "short" }).formatRange(
    from * 1000,
    to * 1000,
  );
}

export function ago(seconds) {
  const age = Date.now() / 1000 - seconds;
  if (age < 0 || age > 7 * 86400) return date(seconds, { dateStyle: "medium" });
  if (age < 60) return t("just now");
  const [size, unit] = age < 3600 ? [60, "minute"] : age < 86400 ? [3600, "hour"] : [86400, "day"];
  return new Intl.RelativeTimeFormat(language()).format(-Math.floor(age / size), unit);
}
