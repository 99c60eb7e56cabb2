/** Serializes a message to one line. The runtime never replies to a line with a lone surrogate. */
export function serializeMessage(message: object): string {
  const json = JSON.stringify(message);
  if (!json.includes('\\ud')) return `${json}\n`;
  // JSON.stringify escapes only lone surrogates. Matching `\\` too keeps escaped text as it is.
  return `${json.replace(/\\\\|\\ud[89a-f]../g, (match) => (match === '\\\\' ? match : '\uFFFD'))}\n`;
}
