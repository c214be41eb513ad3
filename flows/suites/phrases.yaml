name: phrases
description: The field's models of phrases, thematic fit and idioms. Every system is fixed beforehand or chosen on development data.
corpus: wikipedia-40m
controls: [overlap, frequency, word-cosine, phrase-count]
grids:
  - datasets: &phrase-sets [gs2011, ks2014, ml2008, ml2010]
    embedders: [window, en_core_web_lg]
    compositions: &models
      - sum
      - product
      - inf
      - head
      - weighted
      - dilation
      - convolution
      - kronecker
      - relational
      - copy_subject
      - copy_object
      - observed
      - full_additive
      - lexical_function
      - plf
      - transweight
  - {datasets: *phrase-sets, embedders: explicit, compositions: [incremental, sum, relational, copy_object]}
  - {datasets: *phrase-sets, embedders: [window, dense, {name: explicit, in_context: events}], compositions: incremental}
  - {datasets: &fit-sets [pado, mcrae, ferretti-instruments, ferretti-locations], preset: thematic-fit}
  - {datasets: *fit-sets, embedders: explicit, similarities: [prototype, probability]}
  - {datasets: *fit-sets, embedders: dense}
  - datasets: &idiom-sets
      - {name: compounds-en, seen_in: wikipedia-40m, min_count: 5, label: compounds-en-frequent}
      - compounds-en
      - reddy2011
    preset: idioms
  - datasets: *idiom-sets
    embedders: window
    compositions: [sum, dilation, full_additive, plf]
    similarities: {name: compositionality, words: vectors}
  # The same on less text.
  - datasets: *phrase-sets
    embedders: [{name: window, corpus: wikipedia-4m}, {name: window, corpus: wikipedia-12m}]
    compositions: [sum, kronecker, relational, plf]
  - datasets: *phrase-sets
    embedders: [{name: explicit, corpus: wikipedia-4m}, {name: explicit, corpus: wikipedia-12m}]
    compositions: [incremental, relational]
  - datasets: *fit-sets
    embedders: &smaller [{name: en_core_web_lg, corpus: wikipedia-4m}, {name: en_core_web_lg, corpus: wikipedia-12m}]
    preset: thematic-fit
  - {datasets: [compounds-en, reddy2011], embedders: *smaller, preset: idioms}
# The rule of each: the best mean of Spearman's correlations on its development sets, less the items that a test set has.
studies:
  - name: thematic-fit
    choose_on: [sp10k, keller-lapata]
    datasets: *fit-sets
    embedders: en_core_web_lg
    similarities:
      - smoothed
      - &plain-smoothing
        {name: smoothed, sharpness: 12, centre: false, head_prior: 0, dependent_prior: 0.5, cosine: 3, cosine_cap: 1,
         linear: 0, agency: 0, rival: 0, thin: 0}
      - probability
      # Each of these changes one thing.
      - {name: smoothed, centre: false}
      - {name: smoothed, sharpness: [8, 10, 12]}
      - {name: smoothed, head_prior: [0, 0.2, 0.6]}
      - {name: smoothed, dependent_prior: [0, 0.5, 1]}
      - {name: smoothed, cosine: [0, 1.5, 2.5]}
      - {name: smoothed, cosine_cap: 1}
      - {name: smoothed, linear: [0, 0.15, 0.4]}
      - {name: smoothed, agency: [0, 2]}
      - {name: smoothed, rival: [0, 0.5, 1]}
      - {name: smoothed, thin: [0, 1000000]}
    against: {embedders: en_core_web_lg, similarities: *plain-smoothing}
  # A compound that the corpus lacks says nothing of a measure.
  - name: idioms
    choose_on:
      - {name: farahmand2015, seen_in: wikipedia-40m, min_count: 5, label: farahmand2015-frequent}
      - {name: farahmand2015, seen_in: wikipedia-40m, min_count: 20, label: farahmand2015-common}
    datasets: *idiom-sets
    embedders: en_core_web_lg
    grids:
      - compositions: {name: weighted, alpha: [0.5, 0.35, 0.2, 0.65]}
        similarities: {name: compositionality, apart: [true, false], components: [0, 1, 2], normalise: [false, true]}
      - {compositions: [sum, dilation], similarities: {name: compositionality, words: vectors}}
    against:
      embedders: en_core_web_lg
      similarities: {name: compositionality, apart: false, components: 0, normalise: true}
  # The development sets reward a shared topic, which gs2011 holds fixed. So the choice for it is among the models
  # that narrow a word's meaning by its dependencies. The next study shows what a choice among all the models gives.
  - name: preferences
    choose_on: [ml2010, ks2014]
    choose_by: spearman
    datasets: [gs2011, ml2008]
    embedders:
      - explicit
      - {name: explicit, in_context: weighted}
      - {name: explicit, in_context: events}
      - {name: explicit, fillers: 10}
      - {name: explicit, fillers: 100}
      - {name: explicit, contexts: 200}
      - {name: explicit, contexts: 2000}
      - {name: explicit, dimensions: 100000}
    compositions: incremental
    directions: [l2r, r2l, both]
    against: {embedders: explicit, compositions: sum}
  - name: any model
    choose_on: [ml2010, ks2014]
    choose_by: spearman
    datasets: [gs2011, ml2008]
    grids:
      - {embedders: [window, en_core_web_lg], compositions: *models}
      - {embedders: [window, en_core_web_lg], compositions: [{name: weighted, alpha: [0.3, 0.4, 0.6]}, {name: dilation, k: [4, 16], along: [dependent, head]}]}
      - {embedders: explicit, compositions: [sum, relational, copy_object]}
      - {embedders: [explicit, window, dense], compositions: incremental}
    against: {embedders: explicit}
table:
  title: Phrases, thematic fit and idioms (Spearman)
  columns:
    - {title: GS2011, dataset: gs2011, metric: spearman}
    - {title: KS2014, dataset: ks2014, metric: spearman}
    - {title: ML2008, dataset: ml2008, metric: spearman}
    - {title: ML2010 VO, dataset: ml2010, subset: verbobjects, metric: spearman}
    - {title: Padó, dataset: pado}
    - {title: McRae, dataset: mcrae}
    - {title: instruments, dataset: ferretti-instruments}
    - {title: locations, dataset: ferretti-locations}
    - {title: compounds, dataset: compounds-en}
    - {title: frequent, dataset: compounds-en-frequent}
    - {title: Reddy, dataset: reddy2011}
  note: >-
    'VO' is the verb-object part, and 'frequent' the compounds that the corpus has five times. The published figures
    come from far larger corpora. Hashimoto and Tsuruoka's are as Milajevs quotes them, and Reddy's are means over
    folds with fitted weights.
  rivals:
    - {name: addition, source: &thesis "Milajevs (2018), github.com/dimazest/thesis", figures: [0.34, 0.79]}
    - {name: multiplication, source: *thesis, figures: [0.51, 0.77]}
    - {name: Kronecker, source: *thesis, figures: [0.52, 0.80]}
    - {name: relational, source: *thesis, figures: [0.39, 0.77]}
    - {name: copy-object over word2vec, source: &neural "Milajevs et al. (2014)", figures: [0.456, 0.655]}
    - {name: addition with SVD, source: *neural, figures: [null, 0.732]}
    - {name: implicit tensor factorisation, source: Hashimoto and Tsuruoka (2015), figures: [0.61]}
    - {name: joint compositional and non-compositional, source: Hashimoto and Tsuruoka (2016), figures: [0.68]}
    - {name: tensor skip-gram, source: "Wijnholds, Sadrzadeh and Clark (2020)", figures: [0.54, null, 0.19, 0.55]}
    - {name: TypeDM, source: &hong "Hong et al. (2018), Table 3", figures: [null, null, null, null, 0.53, 0.33, 0.36, 0.23]}
    - {name: SDDM-mo, source: *hong, figures: [null, null, null, null, 0.56]}
    - {name: ResRoFA-MT, source: *hong, figures: [null, null, null, null, null, 0.425]}
    - {name: NNRF, source: *hong, figures: [null, null, null, null, null, null, 0.521, 0.465]}
    - {name: weighted addition, source: &reddy "Reddy, McCarthy and Manandhar (2011)", figures: [null, null, null, null, null, null, null, null, null, null, 0.714]}
    - {name: multiplication of contexts, source: *reddy, figures: [null, null, null, null, null, null, null, null, null, null, 0.650]}
