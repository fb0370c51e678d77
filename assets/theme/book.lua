-- What the book adds to Quarto: widgets, notebook links, and tables and figures that fit the page.

local on_the_web = quarto.doc.is_format("html")
local page_widget = nil

local function html(text)
  return pandoc.RawBlock("html", text)
end

local function Div(div)
  local widget = div.attributes["data-widget"] or div.attributes["widget"]
  if widget and on_the_web then
    page_widget = widget
    div.content = { html("<noscript>This interactive piece needs JavaScript.</noscript>") }
    return div
  elseif widget then
    return {}
  elseif div.classes:includes("parts") and not on_the_web then
    local columns = pandoc.Blocks(pandoc.RawBlock("typst", "#cards("))
    for _, card in ipairs(div.content) do
      columns:extend({ pandoc.RawBlock("typst", "["), card, pandoc.RawBlock("typst", "],") })
    end
    return columns .. { pandoc.RawBlock("typst", ")") }
  end
end

-- Pandoc would size the columns by the dashes under each heading, which say nothing here.
local function Table(tbl)
  for _, column in ipairs(tbl.colspecs) do
    column[2] = nil
  end
  if on_the_web then
    return pandoc.Div(tbl, { class = "table-scroll" })
  end
  return tbl
end

-- A sharp figure's size is given in screen pixels. Without it, Typst fits the figure to the page.
local function Image(image)
  if not on_the_web then
    image.attributes.width, image.attributes.height = nil, nil
    return image
  end
end

-- Code that the website folds only draws a display.
local function CodeBlock(block)
  if not on_the_web and block.attributes["code-fold"] == "true" then
    return {}
  end
end

-- The reference, the manual and the downloads are not in the PDF.
local function Link(link)
  local is_chapter = link.target:match("%.qmd") or link.target:match("%.ipynb")
  if not on_the_web and link.target:match("^/") and not is_chapter then
    return link.content
  end
end

local function Pandoc(doc)
  if not on_the_web then
    return nil
  end
  local chapter = quarto.doc.input_file:match("([^/\\]+)%.ipynb$")
  if chapter then
    doc.blocks:insert(1, html(([[
<p class="chapter-tools"><a href="/notebooks/%s.ipynb" download><i class="bi bi-download" aria-hidden="true"></i>
Download this chapter as a notebook</a>
<a href="/slides/%s.html"><i class="bi bi-easel" aria-hidden="true"></i> Slides</a></p>]]):format(chapter, chapter)))
  end
  quarto.doc.include_text("in-header", '<script defer src="/assets/widgets/accessibility.js"></script>')
  if page_widget then
    quarto.doc.include_text("in-header", '<link rel="stylesheet" href="/assets/widgets/widgets.css">')
    for _, script in ipairs({ "data", "common", page_widget }) do
      quarto.doc.include_text("in-header", ('<script defer src="/assets/widgets/%s.js"></script>'):format(script))
    end
  end
  return doc
end

return { { CodeBlock = CodeBlock, Div = Div, Image = Image, Link = Link, Table = Table }, { Pandoc = Pandoc } }
