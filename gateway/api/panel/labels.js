// Names for the values that the API uses.

import { t } from "./language.js";

export const agentName = (agent) => (agent === "unknown" ? t("unknown agent") : agent);

export const scopes = () => ({ user: t("About you"), global: t("Everywhere"), workspace: t("Workspace") });

export const kinds = () => ({
  fact: t("Fact"),
  conclusion: t("Conclusion"),
  profile: t("Profile"),
  rule: t("Rule"),
  temporary: t("Temporary"),
});

export const statuses = () => ({
  active: t("In use"),
  superseded: t("Superseded"),
  forgotten: t("Forgotten"),
  retired: t("Retired"),
});

export function duration(seconds) {
  const [size, unit] = [
    [86400, "d"],
    [3600, "h"],
    [60, "m"],
  ].find(([each]) => seconds % each === 0) ?? [1, "s"];
  return `${seconds / size}${unit}`;
}
