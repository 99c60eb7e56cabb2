export { type SanitizeOptions, sanitizeMarkdown } from './sanitize-markdown.ts';
