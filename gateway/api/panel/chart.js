// Requests and recalls as bars, and the cached share of input tokens as a line.

import { get } from "./api.js";
import { fill, h, svg } from "./dom.js";
import { date, number, percent, t } from "./language.js";
import { guarded, repeatWhileShown, segments } from "./widgets.js";

const RANGES = {
  day: { step: 3600, buckets: 24, format: { weekday: "short", hour: "numeric" } },
  month: { step: 86400, buckets: 30, format: { month: "short", day: "numeric" } },
};

export function chart() {
  const totals = h(".totals");
  const plot = h(".plot");
  let range = RANGES.day;
  let isStale = false;

  async function refresh() {
    const asked = range;
    isStale = false;
    const { buckets } = await get("chart", {
      step: asked.step,
      buckets: asked.buckets,
      utc_offset: -60 * new Date().getTimezoneOffset(),
    });
    if (asked !== range) return;
    fill(totals, drawTotals(buckets));
    fill(
      plot,
      drawPlot(buckets, (bucket) => date(bucket.time, asked.format)),
    );
  }

  const choices = [
    ["day", t("24 hours")],
    ["month", t("30 days")],
  ];
  const picker = segments(t("Range"), choices, "day", (name) => ((range = RANGES[name]), refresh()));
  const element = h("section.card.padded.chart", h("header", totals, picker), plot);
  guarded(refresh)();
  // It reads every receipt in its range, so it follows the list at a slower pace.
  repeatWhileShown(element, 10, async () => isStale && refresh());
  return { element, markStale: () => (isStale = true) };
}

function drawTotals(buckets) {
  const sum = (name) => buckets.reduce((total, bucket) => total + bucket[name], 0);
  const total = (series, label, value) => h(`.total-${series}`, h("strong", value), h("span", label));
  return [
    total("requests", t("Requests"), number(sum("requests"))),
    total("recalls", t("With a recall"), number(sum("recalls"))),
    total("cached", t("Input cached"), percent(sum("cached_tokens"), sum("input_tokens"))),
  ];
}

function drawPlot(buckets, labelOf) {
  const most = Math.max(1, ...buckets.map((bucket) => bucket.requests));
  const across = (index) => `${(100 * index) / buckets.length}%`;
  const down = (share) => `${100 * (1 - Math.min(share, 1))}%`;
  const bar = (series, index, count) =>
    svg(`rect.${series}`, {
      x: across(index + 0.15),
      width: across(0.7),
      y: down(count / most),
      height: `${(100 * count) / most}%`,
      rx: 2,
    });
  const point = (index) => {
    const bucket = buckets[index];
    return bucket?.input_tokens > 0 && { x: across(index + 0.5), y: down(bucket.cached_tokens / bucket.input_tokens) };
  };

  const columns = buckets.map((bucket, index) => {
    const values = { ...bucket, time: labelOf(bucket), share: percent(bucket.cached_tokens, bucket.input_tokens) };
    return svg(
      "g",
      svg("title", t("{time}: {requests} requests, {recalls} with a recall, {share} cached", values)),
      svg("rect.column", { x: across(index), width: across(1), y: 0, height: "100%" }),
      bar("requests", index, bucket.requests),
      bar("recalls", index, bucket.recalls),
    );
  });
  const line = buckets.map((_, index) => {
    const [here, next] = [point(index), point(index + 1)];
    return (
      here && [
        next && svg("line.cached", { x1: here.x, y1: here.y, x2: next.x, y2: next.y }),
        svg("circle.cached", { cx: here.x, cy: here.y, r: 2.5 }),
      ]
    );
  });
  const grid = [0, 0.5, 1].map((share) => svg("line.grid", { x1: 0, x2: "100%", y1: down(share), y2: down(share) }));
  return [
    h(".scale", h("span", number(most)), h("span", "0")),
    svg("svg", { role: "img", "aria-label": t("Requests, recalls and cached share over time") }, grid, columns, line),
    h(".scale", h("span", "100%"), h("span", "0%")),
    h(
      ".times",
      [0, buckets.length >> 1, buckets.length - 1].map((index) => h("span", labelOf(buckets[index]))),
    ),
  ];
}
