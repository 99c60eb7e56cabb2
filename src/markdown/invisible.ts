const INVISIBLE = String.raw`[[\p{Default_Ignorable_Code_Point}\p{Cc}\p{Cf}\p{Cs}\u2028\u2029]--[\t\n]]`;
const HAS_INVISIBLE = new RegExp(INVISIBLE, 'v');
/** A letter or mark of a script whose spelling needs the zero-width joiner and non-joiner. */
const JOINING_LETTER = String.raw`[[\u0620-\u0dff]&&[\p{L}\p{M}]]`;
/** Captures an invisible character, unless it is part of an emoji or of a word's spelling. */
const HIDDEN_CHARACTER = new RegExp(
  String.raw`(?=[^ -~]|.\ufe0f)\p{RGI_Emoji}|(?<=${JOINING_LETTER})[\u200c\u200d](?=${JOINING_LETTER})|(${INVISIBLE})`,
  'gv',
);

function replaceInvisible(text: string, replace: (character: string) => string): string {
  if (!HAS_INVISIBLE.test(text)) return text;
  return text.replace(HIDDEN_CHARACTER, (match, hidden) => (hidden ? replace(hidden) : match));
}

/** Removes control, bidirectional and zero-width characters from prose. */
export function removeInvisible(text: string): string {
  return replaceInvisible(text, () => '');
}

/** Writes each such character as `<U+202E>`: in code, its presence may be the finding. */
export function revealInvisible(code: string): string {
  return replaceInvisible(code, (character) => {
    const hex = character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0');
    return `<U+${hex}>`;
  });
}
