import { useLayoutEffect } from 'preact/hooks';

/** A browser takes the focus from an element that moves, as a row does when the ranking changes. This gives it back. */
export function useKeptFocus(): void {
  const focused = document.activeElement;
  useLayoutEffect(() => {
    if (document.activeElement === document.body && focused instanceof HTMLElement) {
      focused.focus({ preventScroll: true });
    }
  });
}
