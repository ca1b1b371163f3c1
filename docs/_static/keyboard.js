// Furo opens its two menus with the labels of hidden checkboxes, which a keyboard cannot reach.
// This makes each label a button. Enter or Space opens its menu, and Escape closes it.
function addKeyboardControl(checkbox, drawer, labels, name) {
  function setOpen(open) {
    checkbox.checked = open;
    for (const label of labels) label.setAttribute("aria-expanded", open);
  }

  for (const label of labels) {
    label.tabIndex = 0;
    label.setAttribute("role", "button");
    label.setAttribute("aria-label", name);
    label.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      setOpen(true);
      const links = [...drawer.querySelectorAll("a")];
      links.find((link) => link.offsetParent).focus({ preventScroll: true }); // the first one shown
    });
  }

  setOpen(checkbox.checked);
  checkbox.addEventListener("change", () => setOpen(checkbox.checked));

  document.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || !checkbox.checked) return;
    setOpen(false);
    for (const label of labels) label.focus(); // only the one that is shown can take the focus
  });

  // An open menu covers the page, so it closes when the reader follows a link or tabs out of it.
  drawer.addEventListener("click", (event) => {
    if (event.target.closest("a")) setOpen(false);
  });
  drawer.addEventListener("focusout", (event) => {
    if (event.relatedTarget && !drawer.contains(event.relatedTarget)) setOpen(false);
  });
}

addKeyboardControl(
  document.getElementById("__navigation"),
  document.querySelector(".sidebar-drawer"),
  document.querySelectorAll(".nav-overlay-icon"),
  "Pages of the manual",
);
addKeyboardControl(
  document.getElementById("__toc"),
  document.querySelector(".toc-drawer"),
  document.querySelectorAll(".toc-overlay-icon"),
  "Contents of this page",
);
