import type { ComponentChildren, JSX } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { choiceIn } from './use-choice.js';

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
  const backLink = useRef<HTMLAnchorElement>(null);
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
    // A link to a key or a target leads to its row.
    if (choiceIn(link.hash).circuit === undefined) detailsColumn.current!.scrollTo(0, 0);
    if (!detailsColumn.current!.contains(link)) setFollowed({ link });
  }

  // On the document, since nothing has the focus on a page that was opened at a breaker's address.
  useLayoutEffect(() => {
    function goBackOnEscape({ key, target }: KeyboardEvent): void {
      // A dialog, and a search box that holds text, each have their own use for Escape.
      if (key !== 'Escape' || (target as Element).closest('.overview, dialog, input:not(:placeholder-shown)')) return;
      // The link is on show only where the details hide the list.
      if (backLink.current!.offsetParent === null) followed?.link.focus();
      else if (chosen !== undefined) backLink.current!.click();
    }
    document.addEventListener('keydown', goBackOnEscape);
    return () => document.removeEventListener('keydown', goBackOnEscape);
  }, [followed, chosen]);

  return (
    <main data-chosen={chosen !== undefined} data-stale={isStale} onClick={noteLink}>
      <div class="column overview">{overview}</div>
      <section ref={detailsColumn} class="column details" aria-label="Details" tabIndex={-1} onFocusIn={onEnterDetails}>
        <a ref={backLink} class="back" href="#">
          ← All breakers
        </a>
        {details}
      </section>
    </main>
  );
}
