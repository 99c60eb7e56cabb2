/** Text with the authority of the user. A plain string means the same. */
export class TextInput {
  /** The kind of input. */
  readonly type = 'text';
  /** What to tell the agent. */
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

/** An image with the authority of the user. For one from outside, use an `ExternalMessage`. */
export class ImageInput {
  /** The kind of input. */
  readonly type = 'image';
  /** A `data:` URL. */
  readonly url: string;

  constructor(url: string) {
    this.url = url;
  }
}

/** An image file with the authority of the user. */
export class LocalImageInput {
  /** The kind of input. */
  readonly type = 'localImage';
  /** The file. A relative path is resolved against `process.cwd()`. */
  readonly path: string;

  constructor(path: string) {
    this.path = path;
  }
}

/** A skill whose instructions join the turn. */
export class SkillInput {
  /** The kind of input. */
  readonly type = 'skill';
  /** The skill's name. */
  readonly name: string;
  /** Its `SKILL.md`. */
  readonly path: string;

  constructor(name: string, path: string) {
    this.name = name;
    this.path = path;
  }
}

/** A reference to an app, a plugin or another named resource. */
export class MentionInput {
  /** The kind of input. */
  readonly type = 'mention';
  /** The resource's name. */
  readonly name: string;
  /** Its URI, such as `app://calendar`. */
  readonly path: string;

  constructor(name: string, path: string) {
    this.name = name;
    this.path = path;
  }
}

/** One item of trusted input. */
export type UserItem =
  string | TextInput | ImageInput | LocalImageInput | SkillInput | MentionInput;

/** Trusted input. Never an `ExternalMessage`. */
export type Instruction = UserItem | readonly UserItem[];
