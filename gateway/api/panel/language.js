// English text is its own key. Dates and numbers follow the language too.

import chineseForMemories from "./chinese-memories.js";
import chineseForViews from "./chinese-views.js";

const chinese = { ...chineseForMemories, ...chineseForViews };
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

export function number(value) {
  return value.toLocaleString(language());
}

export function percent(part, whole) {
  return whole ? `${Math.round((100 * part) / whole)}%` : "–";
}

export function date(seconds, options = { dateStyle: "medium", timeStyle: "short" }) {
  return new Date(seconds * 1000).toLocaleString(language(), options);
}

export function ago(seconds) {
  const age = Date.now() / 1000 - seconds;
  if (age < 0 || age > 7 * 86400) return date(seconds, { dateStyle: "medium" });
  if (age < 60) return t("just now");
  const [size, unit] = age < 3600 ? [60, "minute"] : age < 86400 ? [3600, "hour"] : [86400, "day"];
  return new Intl.RelativeTimeFormat(language()).format(-Math.floor(age / size), unit);
}
