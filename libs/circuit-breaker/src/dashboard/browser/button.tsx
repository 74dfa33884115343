import type { ComponentChildren, JSX } from 'preact';

interface Props {
  isDisabled: boolean;
  onClick(): void;
  children: ComponentChildren;
}

/** A button that keeps the focus when it becomes disabled, as one that was just pressed often does. */
export function Button({ isDisabled, onClick, children }: Props): JSX.Element {
  return (
    <button aria-disabled={isDisabled} onClick={isDisabled ? undefined : onClick}>
      {children}
    </button>
  );
}
