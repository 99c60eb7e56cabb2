/** Emits values in index order, regardless of the order in which they are added. */
export class ReorderBuffer<T> {
  readonly #emit: (value: T) => void;
  readonly #pending = new Map<number, T>();
  #next = 0;

  constructor(emit: (value: T) => void) {
    this.#emit = emit;
  }

  /** `index` starts at 0. */
  add(index: number, value: T): void {
    this.#pending.set(index, value);
    for (; this.#pending.has(this.#next); this.#next++) {
      this.#emit(this.#pending.get(this.#next) as T);
      this.#pending.delete(this.#next);
    }
  }

  /** Emits the buffered values, skipping the missing indexes. */
  flush(): void {
    for (const [, value] of [...this.#pending].sort(([a], [b]) => a - b)) this.#emit(value);
    this.#pending.clear();
  }
}
