/** Rules as they were read, not yet validated. */
export interface RulesDocument {
  readonly rules: unknown;
  /** Where the value at `path` stands, such as `rules.yaml:12`. With an empty path, where the document is. */
  locate(path: readonly PropertyKey[]): string;
}

/** Rules that can change while the app runs. `rulesFile()` makes one. Several apps may share it. */
export interface RulesSource {
  /** Throws if the rules cannot be read. On a reload, `inForce` is the last document that the app accepted. */
  read(inForce?: RulesDocument): RulesDocument;
  /** Calls `changed` whenever `read` may give something new, until the returned function is called. */
  watch(changed: () => void): () => void;
}
