# `make book` renders a staged copy of this project: see scripts/build_book.py.
project:
  type: book
  output-dir: _book
  resources:
    - assets/vendor/
    - assets/widgets/
    - notebooks/

book:
  title: "Bayesian Reasoning on Clinical Data"
  subtitle: "Disease progression, safety signals and prognosis, in Python"
  output-file: clinbayes
  favicon: assets/theme/icon.svg
  search: true
  page-navigation: true
  page-footer: "For teaching and research, not for treating patients. Text and code are under the MIT licence."
  chapters:
    - index.qmd
    - chapters/01-whole-game.ipynb
    - chapters/02-foundations.ipynb
    - part: "Disease progression"
      chapters:
        - chapters/03-ebm-generative.ipynb
        - chapters/04-ebm-inference.ipynb
        - chapters/05-mcmc-by-hand.ipynb
        - chapters/06-ebm-subtypes.ipynb
        - chapters/07-ebm-real-cohorts.ipynb
        - chapters/08-symptoms-and-time.ipynb
    - part: "Safety signals"
      chapters:
        - chapters/09-bcpnn.ipynb
        - chapters/10-comparing-rankers.ipynb
        - chapters/11-vaers.ipynb
        - chapters/12-signal-study.ipynb
    - part: "Prognosis and decisions"
      chapters:
        - chapters/13-learning-a-population.ipynb
        - chapters/14-inside-the-machine.ipynb
        - chapters/15-base-rate.ipynb
        - chapters/16-four-patients.ipynb
        - chapters/17-predictor-worth.ipynb
        - chapters/18-real-patients.ipynb
        - chapters/19-explained-decision.ipynb
    - part: "In practice"
      chapters:
        - chapters/20-your-own-data.ipynb
  appendices:
    - chapters/appendices/notation.qmd
    - chapters/appendices/samplers.qmd
    - chapters/appendices/api.qmd
    - chapters/appendices/manual.qmd
    - chapters/appendices/departures.qmd
    - chapters/appendices/teachers.qmd
    - chapters/appendices/references.qmd

lang: en-GB
callout-icon: false
bibliography: references.bib
filters:
  - assets/theme/book.lua

format:
  html:
    theme:
      light: [assets/theme/light.scss, assets/theme/book.scss]
      dark: [assets/theme/dark.scss, assets/theme/book.scss]
    respect-user-color-scheme: true
    css: assets/theme/fonts.css
    syntax-highlighting: a11y
    html-math-method:
      method: katex
      url: /assets/vendor/katex/
    code-copy: true
    code-summary: "Code for this display"
    lightbox: auto
    number-depth: 2
    toc-depth: 2
    toc-title: On this page
    grid:
      sidebar-width: 280px
      body-width: 900px
      margin-width: 210px
  typst:
    papersize: a4
    citeproc: true
    toc-depth: 2
    syntax-highlighting: idiomatic
    template-partials:
      - assets/theme/typst-show.typ
