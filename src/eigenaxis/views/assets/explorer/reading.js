// Reading the points that a student types or pastes: bracketed pairs, a table, or two lists.

// Beyond these, a product of variances underflows, or a script's numbers lose whole digits.
const [MIN_VALUE, MAX_VALUE] = [1e-30, 1e15];
const MAX_LETTERS_PER_POINT = 100;
// A currency sign, the number or fraction, and a unit.
const NUMBER =
  /^[$₩€£]?([-+]?(?:\d+(?:[.,]\d+)*\.?|\.\d+)(?:e[-+]?\d+|\/\d+)?) ?([%°℃\p{L}]{0,3})$/iu;
const THOUSANDS = /^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/;
const DECIMAL_COMMA = /^[-+]?(\d+|\d{1,3}(\.\d{3})+),\d+(e[-+]?\d+)?$/i;
const INNERMOST_BRACKETS = /[([{]([^()[\]{}]*)[)\]}]/g;
// "height:", "x =" or "x <-", before a line's numbers or before a bracket.
const LEADING_NAME = /^([^,;\t=:<]{1,40})(?:[=:]|<-)/;
const NAME_BEFORE_BRACKET = /([\p{L}\p{N}_]+)["']? ?(?:[=:]|<-)[ \w.(]*$/u;
const UNBRACKETED_POINT = /-?\d[\d.]{0,20}[ ,\t]{1,3}-?\d[\d.]*(?![\d.)])|\(-?\d[^()]*$/;

/** Its message is for the student, and quotes the text at fault. */
class Unreadable extends Error {
  constructor(phrase, text = "") {
    super(say(phrase, { text: text.trim().replace(/^(.{40}).+/su, "$1…"), count: maxPoints }));
  }
}

/** Undoes what keyboards, word processors and LaTeX do to numbers and their separators. */
function plainText(text) {
  // Where a line starts with its number, a dash before another's is a minus sign.
  const bullets = /^ *[+.\d]/m.test(text) ? /^ ?[*•] /gm : /^ ?[-*•] /gm;
  return text
    .replace(/[！-～]/g, (wide) => wide.normalize("NFKC"))
    .replace(/[\u200b-\u200f\u2060\ufeff]|\\left|\\right|\\hline/g, "")
    .replace(/(\d)[\u2009\u202f](?=\d{3})/g, "$1")
    .replace(/\\[dt]?frac\{(-?\d+)\}\{(\d+)\}/g, "$1/$2")
    .replace(/\\begin\{\w+\}(\{[lcr|]+\})?/g, "(")
    .replace(/\\end\{\w+\}/g, ")")
    .replace(/\\\\/g, ";")
    .replace(/([^\S\t\n]|\\,)+/g, " ")
    .replace(/(\d) ?&/g, "$1\t")
    .replace(bullets, "")
    .replace(/[-−‐‑‒–—] ?(?=[\d.])/g, "-");
}

const isNumber = (cell) => NUMBER.test(cell);
const hasPair = (cells) =>
  cells.some((cell, at) => isNumber(cell) && isNumber(cells[at + 1] ?? ""));

/** A comma separates cells only where nothing else does: otherwise it is part of a number. */
function cellsOf(line) {
  const tidy = (cells) =>
    cells.map((cell) => cell.trim().replace(/^"(.*)"$/, "$1")).filter(Boolean);
  if (/[\t|;]/.test(line)) return tidy(line.split(/[\t|;]/));
  if (line.includes('"')) return tidy(line.match(/"[^"]*"|[^,"]+/g) ?? []);
  const spaced = tidy(line.split(/,? |,$/));
  return hasPair(spaced) || !line.includes(",") ? spaced : tidy(line.split(","));
}

/** A line or a bracket: the `text` to quote, and the numbers and units in its `content`. */
function rowOf(text, content, name) {
  const cells = cellsOf(content.replace(/\n/g, " ").trim().replace(/;$/, ""));
  const matches = cells.filter(isNumber).map((cell) => cell.match(NUMBER));
  return {
    text,
    content,
    cells,
    name: name ?? cells.find((cell) => !isNumber(cell)),
    numbers: matches.map(([, digits]) => digits),
    units: matches.map(([, , unit]) => unit),
  };
}

/** What parts the points when all are on one line: "5,3 4,4", "5 3, 4 4" or "5 3; 4 4". */
function pointSeparator(line) {
  const isPairs = (separator) => line.split(separator).every((part) => cellsOf(part).length === 2);
  return line.includes(";") ? ";" : ([/,? /, /, ?/].find(isPairs) ?? ";");
}

function tableRows(text) {
  const parts = (whole, separator) => whole.split(separator).filter((part) => part.trim());
  const lines = parts(text, "\n");
  const only = lines.length === 1 && lines[0].trim();
  return (only ? parts(only, pointSeparator(only)) : lines).map((line) => {
    const [prefix = "", name] = line.match(LEADING_NAME) ?? [];
    return rowOf(line, line.slice(prefix.length).replace(/ \w ?=/g, " "), name?.trim());
  });
}

/** The row in a pair of brackets. None for words, an index, "(1)" opening a line, or "[10점]". */
function bracketedRow({ 0: whole, 1: inside, index, input }) {
  const before = input.slice(Math.max(index - 50, 0), index);
  const isIndex = /[_^]\{?$/.test(before) || (/^\d+$/.test(inside) && /(^|\n) ?$/.test(before));
  const isWords = /^\d+[×\p{L}]+\d*$/u.test(inside) || !/(?<![\p{L}\d_^])\d/u.test(inside);
  return isIndex || isWords ? [] : [rowOf(whole, inside, before.match(NAME_BEFORE_BRACKET)?.[1])];
}

/** Where points are in brackets, the words around them are passed over. */
function rowsOf(text) {
  const groups = [...text.matchAll(INNERMOST_BRACKETS)].flatMap(bracketedRow);
  if (!groups.some(({ content }) => /\d\.?[\s,;]+[-+.\d]/.test(content))) return tableRows(text);
  const stray = text.replace(INNERMOST_BRACKETS, "()").match(UNBRACKETED_POINT);
  if (stray) throw new Unreadable("own_stray", stray[0]);
  if (groups.length === 1)
    return /[;\n]/.test(groups[0].content) ? tableRows(groups[0].content) : groups;
  const broken = groups.find((row) => row.numbers.length < row.cells.length);
  if (broken) throw new Unreadable("own_not_a_point", broken.text);
  return groups;
}

/** Sets aside lines of words, a title such as "Table 2", and "1st, 2nd" over plain numbers. */
function withoutHeadings(rows) {
  const lastUnits = rows.findLast((row) => row.numbers.length)?.units ?? [];
  const isHeading = ({ text, units }) =>
    /^[^\d,;\t|]+ \d+\.?$/.test(text.trim()) ||
    units.every((unit) => unit && !lastUnits.includes(unit));
  const first = Math.max(
    rows.findIndex((row) => !isHeading(row)),
    0,
  );
  const heading = rows
    .slice(0, first)
    .findLast((row) => row.numbers.length !== 1 && /\p{L}/u.test(row.text));
  return [heading?.cells ?? [], rows.slice(first).filter((row) => row.numbers.length)];
}

function columnsFromLists(rows) {
  const odd = rows.find((row) => row.numbers.length !== rows[0].numbers.length);
  if (odd) throw new Unreadable("own_unequal_lists", odd.text);
  // Passing over a gap would pair the wrong numbers.
  const hasGap = ({ cells, content }) =>
    !cells.slice(cells.findIndex(isNumber)).every(isNumber) || /\d(\t\t|,,)/.test(content);
  const broken = rows.find((row) => hasGap(row) || new Set(row.units).size > 1);
  if (broken) throw new Unreadable("own_broken_list", broken.text);
  return rows.map(({ name, numbers }) => ({ name, numbers }));
}

function columnsFromTable(rows, heading) {
  const usual = rows.length > 2 && `${rows[1].units}` === `${rows[2].units}` ? rows[1] : rows[0];
  const odd = rows.find((row) => `${row.units}` !== `${usual.units}`);
  if (odd) throw new Unreadable("own_not_a_point", odd.text);
  // Headings are matched from the right, since a column of row names often has none.
  const names = usual.cells.flatMap((cell, at) =>
    isNumber(cell) ? [heading.at(at - usual.cells.length)] : [],
  );
  return names.map((name, j) => ({ name, numbers: rows.map((row) => row.numbers[j]) }));
}

function valueOf(text) {
  const [numerator, denominator = 1] = text.split("/");
  return numerator / denominator;
}

/** A number as text that `valueOf` takes. */
function plainNumber(text, hasThousands) {
  const [grouping, point] = hasThousands ? ",." : DECIMAL_COMMA.test(text) ? ".," : " .";
  const plain = text.replaceAll(grouping, "").replace(point, ".");
  const size = Math.abs(valueOf(plain));
  if (size === 0 || (size >= MIN_VALUE && size <= MAX_VALUE)) return plain;
  throw new Unreadable("own_bad_number", text);
}

/** Two columns of numbers as text, their names if any, and phrases on how they were read. */
function readPoints(typed) {
  if (typed.length > MAX_LETTERS_PER_POINT * maxPoints) throw new Unreadable("own_too_many");
  const [heading, rows] = withoutHeadings(rowsOf(plainText(typed)));
  const width = rows[0]?.numbers.length ?? 0;
  if (rows.length < 2 && width <= 2) throw new Unreadable("own_too_few");
  const isListed = rows.length < Math.min(width, 4) || /^x,y$/i.test(rows.map((row) => row.name));
  const columns = isListed ? columnsFromLists(rows) : columnsFromTable(rows, heading);
  const [first] = columns;
  const isNumbered =
    columns.length === 3 && first.numbers.every((text, at) => text - first.numbers[0] === at);
  if (isNumbered) columns.shift();
  if (columns.length !== 2) throw new Unreadable("own_not_a_point", rows[0].text);
  if (first.numbers.length > maxPoints) throw new Unreadable("own_too_many");
  const withCommas = columns.flatMap(({ numbers }) => numbers.filter((text) => text.includes(",")));
  const hasThousands = withCommas.every((text) => THOUSANDS.test(text));
  const commaNote = hasThousands ? "own_thousands" : "own_decimal_commas";
  return {
    names: columns.map(({ name }) => name),
    columns: columns.map(({ numbers }) => numbers.map((text) => plainNumber(text, hasThousands))),
    notes: [
      isListed && "own_lists",
      isNumbered && "own_numbered",
      withCommas.length && commaNote,
    ].filter(Boolean),
  };
}
