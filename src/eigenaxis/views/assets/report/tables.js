// Copies a table as a selection would be: word processors get a table, and spreadsheets its cells.
for (const button of document.querySelectorAll("#tables .copy")) {
  const label = button.textContent;
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(button.nextElementSibling);
    // Unlike the clipboard's own interface, this also works in a notebook's frame.
    if (!document.execCommand("copy")) return;
    getSelection().removeAllRanges();
    button.textContent = button.dataset.done;
    setTimeout(() => (button.textContent = label), 1500);
  });
}
