// The name of a key press, whatever the keyboard's layout.

export function keyName(event, known) {
  const isCommand = (event.ctrlKey || event.metaKey) && !event.altKey;
  const prefix = isCommand ? `ctrl+${event.shiftKey ? "shift+" : ""}` : "";
  const typed = event.key.toLowerCase();
  if (/^[a-z]$/.test(typed) || known.includes(prefix + typed)) return prefix + typed;
  // A layout without Latin letters, or with its digits on Shift: go by the key's place.
  const place = /^(?:Key|Digit)(.)$/.exec(event.code)?.[1].toLowerCase();
  const isPunctuation = /^Key/.test(event.code) && /^[ -~]$/.test(typed);
  return prefix + (place && !isPunctuation ? place : typed);
}
