export const byId = (id) => document.getElementById(id);

/** The only way that the page makes elements. A string among the children is always text. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}
