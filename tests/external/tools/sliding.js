// Masks all results but the last ten, afresh for every request.
export default (pi) => {
  pi.on("context", ({ messages }) => {
    const results = messages.filter(({ role }) => role === "toolResult");
    for (const result of results.slice(0, -10)) result.content = [{ type: "text", text: "[old]" }];
    return { messages };
  });
};
