import type { ComponentChildren, JSX } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

interface Props {
  overview: ComponentChildren;
  details: ComponentChildren;
  /** The breaker that the viewer chose, if any. */
  chosen: string | undefined;
  isStale: boolean;
  /** The viewer has begun to use the details. */
  onEnterDetails(): void;
}

/** The two columns, and the keyboard's way between them: a link leads to the details, and Escape leads back to it. */
export function Columns({ overview, details, chosen, isStale, onEnterDetails }: Props): JSX.Element {
  const detailsColumn = useRef<HTMLElement>(null);
  const [followed, setFollowed] = useState<{ link: HTMLElement }>();

  // On a phone only one column is visible, and so can take the focus. Which one depends on `chosen`.
  useLayoutEffect(() => {
    if (followed === undefined) return;
    const destination = chosen === undefined ? followed.link : detailsColumn.current!;
    if (!destination.contains(document.activeElement)) destination.focus({ preventScroll: true });
  }, [followed, chosen]);

  function noteLink({ target }: MouseEvent): void {
    const link = (target as Element).closest('a');
    if (link === null) return;
    detailsColumn.current!.scrollTo(0, 0);
    if (!detailsColumn.current!.contains(link)) setFollowed({ link });
  }

  function goBackOnEscape({ key, target }: KeyboardEvent): void {
    // A dialog and a search box each have their own use for Escape.
    if (key === 'Escape' && (target as Element).closest('dialog, input') === null) followed?.link.focus();
  }

  return (
    <main data-chosen={chosen !== undefined} data-stale={isStale} onClick={noteLink}>
      <div class="column overview">{overview}</div>
      <section
        ref={detailsColumn}
        class="column details"
        aria-label="Details"
        tabIndex={-1}
        onFocusIn={onEnterDetails}
        onKeyDown={goBackOnEscape}
      >
        <a class="back" href="#">
          ← All breakers
        </a>
        {details}
      </section>
    </main>
  );
}
