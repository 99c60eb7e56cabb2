import { micromark } from 'micromark';
import { gfm, gfmHtml } from 'micromark-extension-gfm';

/** Renders with a parser that shares no code with the sanitizer's, and lets everything through. */
export const render = (markdown) =>
  micromark(markdown, {
    allowDangerousHtml: true,
    allowDangerousProtocol: true,
    extensions: [gfm()],
    htmlExtensions: [gfmHtml()],
  });

const INERT_TAG =
  /^<(?:\/?(?:p|h[1-6]|em|strong|del|ul|ol|li|blockquote|pre|code|table|thead|tbody|tr|th|td)|\/a|[bh]r ?\/?|ol start="\d+"|t[hd] align="\w+"|input(?: (?:type="checkbox"|disabled=""|checked=""))+ \/|code class="language-(?!mermaid|math|geojson|stl)[\w+#.-]+")>$/;
/** What GitHub acts on in a text node outside code, after it has rendered the Markdown. */
const ACTIVE_TEXT = /@[a-z\d]|#\d|\bGH-\d|https?:\/\/|\bwww\.|\$.*\$/is;

/** Lists whatever in `markdown`, rendered, would load, link elsewhere, notify or hide text. */
export function findViolations(markdown, allowedHost, html = render(markdown)) {
  const violations = [];
  let exemptDepth = 0;
  for (const [part] of html.matchAll(/<[^>]*>?|[^<]+/g)) {
    const href = /^<a href="([^"]*)">$/.exec(part)?.[1];
    if (/^<(?:code|a)\b/.test(part)) exemptDepth++;
    if (/^<\/(?:code|a)>/.test(part)) exemptDepth--;
    if (href !== undefined) {
      const isAllowed = href.startsWith(`https://${allowedHost}/`);
      if (!isAllowed || /^[^?#]*\/(?:issues|pull)\/\d/.test(href)) violations.push(part);
    } else if (
      part.startsWith('<') ? !INERT_TAG.test(part) : !exemptDepth && ACTIVE_TEXT.test(part)
    ) {
      violations.push(part);
    }
  }
  return [...violations, ...(markdown.match(/^[/!.@][a-z]|[\u200b\u202e\u{e0041}]/gimu) ?? [])];
}
