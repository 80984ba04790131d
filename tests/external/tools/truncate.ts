import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export default function (pi: ExtensionAPI) {
  pi.on("tool_result", ({ content }) => {
    if (content.some((block) => block.type !== "text")) return;
    const points = [...content.map((block) => block.text).join("\n")];
    if (points.length <= 8000) return;
    const text = `${points.slice(0, 4000).join("")}\n[...]\n${points.slice(-4000).join("")}`;
    return { content: [{ type: "text", text }] };
  });
}
