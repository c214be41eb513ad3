# What the report says of a word when a reader selects it.
terms:
  system: 'One way of giving a pair of texts a number: an embedder, a composition and a similarity together.'
  configuration: A system with every setting spelled out. Its id is a hash of those settings.
  embedder: 'What gives each word a vector: a table with one vector for each word, or a transformer.'
  transform: A change made to every word vector before the words are combined, such as whitening.
  composition: The function that combines the vectors of a text's words into one vector.
  structure: 'The order of combining: word after word (sequence), or along a constituency or dependency tree.'
  direction: 'Which end the combining starts from: the left (l2r) or the right (r2l).'
  parser: The program that cuts a text into words and gives it a tree.
  read-out: 'Whose vector is compared: the whole text''s, or that of one word in its context.'
  similarity: The function that turns the vectors of two texts into one number, the prediction.
  prediction: The number that a system gives a pair. It is higher the more alike the system finds the two texts.
  gold: The right answer for a pair, usually the mean of people's ratings.
  score: How well a system's predictions agree with the gold answers, over a whole dataset. Higher is better.
  Pearson: 'The correlation of the predictions with the gold answers: 1 is a perfect straight line, and 0 is
    none.'
  Spearman: 'The correlation of the predictions'' order with the gold answers'' order: 1 is the same order.'
  harmonic: The harmonic mean of Pearson's and Spearman's correlations.
  ROC-AUC: 'The chance that a right pair gets a higher prediction than a wrong one: 1 is perfect, 0.5 is guessing.'
  MAP: 'Mean average precision: how near the top the right candidates are ranked. 1 is perfect.'
  accuracy: The share of questions in which the right candidate gets the highest prediction.
  interval: The range in which the score on all texts of this kind probably lies. It holds it 95 times in 100.
  bootstrap: Drawing the pairs again at random, many times, to see how much a score depends on the sample.
  paired: Both systems are scored on the same drawn pairs, so that only their difference is in doubt.
  shared texts: Pairs that hold the same text are not independent, so intervals and tests are widened for them.
  p: How often chance alone would give so large a difference. Below 0.05 is called clear.
  Holm: A correction of p for making many tests at once, which would otherwise find differences by chance.
  clearly: At p < 0.05 in a paired test, after Holm's correction for the number of tests.
  told apart: The test finds no clear difference. That does not show that the two are equally good.
  vs. best: 'The paired test against the best system: tied means no clear difference, and an empty cell no test.
    Select a system''s name for the difference, or for the reason why it has no test.'
  optimistic: The highest of many scores is partly luck. Choosing on other data, with choose_on, avoids that.
  tuned here: The system's defaults or preset were chosen on pairs of this set, so its score here is optimistic.
  no direction: The order of a pair matters in this set, and the system gives both orders the same prediction.
  Williams: The 2022 article's test of two Pearson correlations. It takes pairs to be independent, and so finds too
    many differences.
  control: A simple stand-in, such as counting shared words or shuffling them. A real system should beat it.
  development data: Pairs that are used only to choose a system, so that the test pairs stay unseen.
  study: A grid of systems of which one is chosen on development data, and then tested against rivals.
  suite: A file that lists the datasets and the choices to try.
  cell: One configuration on one dataset.
  settings: The combinations of the other choices that were run both ways. The change is their median.
  rank: The share of the pairs that get a lower prediction from that system.
  token: A word, or for a transformer a piece of a word.
  mean rank: A system's place among those that were scored on every dataset, averaged over the datasets. 1 is the best.
  bag of words: A system that cannot see the order of words, such as the sum of a table's vectors.
  pooled: Scored over all pairs together, whatever subset they belong to.
  id: The start of the configuration's id. Commands such as icds compare and icds explain take it.

  # The choices that name a system.
  sum: Adds the word vectors.
  mean: The average of the word vectors. Under the cosine it is the same as the sum.
  max: Takes the highest value of each dimension over the words.
  product: Multiplies the word vectors, dimension by dimension.
  avg: Averages two vectors at a time, so that words which join late count for more.
  ind: Adds two vectors at a time, and gives the result the information of both, as if independent. A vector's
    squared length is taken as its information.
  joint: Adds two vectors at a time, and counts the information that they share only once. A vector's squared
    length is taken as its information.
  inf: 'Adds two vectors at a time, and takes off some of the information that they share: the more, the nearer
    their lengths are. A vector''s squared length is taken as its information.'
  inf_squared: Adds two vectors at a time, and takes off what they share only where their lengths are near.
  cls: The vector of the special token that a transformer puts before the text.
  model: 'As a composition: the sentence encoder''s own way of pooling its vectors.'
  roles: Binds each word to its role, such as subject or object, so that who does what to whom is kept.
  incremental: Each word narrows the meaning of the next, by the preferences learnt from a corpus.
  head: 'As a composition or a read-out: only the vector of the phrase''s head, such as its verb.'
  weighted: Adds a head and its dependent, each with a share that may depend on their relation.
  dilation: Stretches the vector of one word in the direction of the other.
  convolution: The circular convolution of a head and its dependent.
  kronecker: A sentence is the outer product of its subject and its object, each first multiplied by the verb.
  relational: A verb is a matrix, made of the subjects and objects that the corpus has with it.
  copy_subject: The subject, multiplied by the subjects that the verb has with objects like this one.
  copy_object: The object, multiplied by the objects that the verb has with subjects like this one.
  full_additive: Maps the head and the dependent by a matrix each, fitted to the corpus's phrases, and adds them.
  lexical_function: An adjective or a verb is a matrix, fitted to the corpus's phrases, that maps its noun.
  plf: 'The practical lexical function: a word''s own vector, plus its fitted matrices applied to its arguments.'
  transweight: A small network, fitted to the corpus's phrases, that combines a head and its dependent.
  observed: Adds the words, and moves an idiomatic phrase toward the vector of its own contexts in the corpus.
  window: A word space in which a word is described by the words that stand near it in a corpus.
  probability: How large a share of a slot's occurrences in the corpus a word has.
  prototype: The cosine of a word with what a preference model expects in the slot.
  smoothed: How probable a word is in a slot, where the corpus's pairs of similar words count too.
  compositionality: How alike a phrase's own contexts are to what its words suggest. It is low for an idiom.
  cosine: The cosine of the angle between two vectors. Their lengths play no part.
  dot: The inner product of two vectors, which grows with their lengths.
  euclidean: Falls as the distance between two vectors grows.
  icm: 'The information contrast model: what the two texts say alone, less β times what they say together.'
  greedy: Matches each word with the most alike word of the other text.
  transport: Finds the cheapest way of moving one text's words onto the other's.
  l2r: Combining starts from the left.
  r2l: Combining starts from the right.
  sequence: Words are combined one after another, with no tree.
  constituency: Words are combined phrase by phrase, along a constituency tree.
  dependency: Each word is combined with the words that depend on it, along a dependency tree.
  whiten: Centres the word vectors, and evens out how much they vary in each direction.
  centre: Takes the mean vector off every word vector.
  standardise: Centres each dimension, and gives it the same spread.
  remove_top: Centres the word vectors, and removes the directions in which they vary most.
  norm: Sets each word vector's length from how rare the word is.
  sif: Weighs common words down, and removes the direction that all sentences share.
  words=alone: The transformer reads each word by itself, so a word has one vector in every text.
  punctuation=drop: Punctuation marks are left out.
  layer: The layer of the transformer that gives the vectors, where 0 is its input.
  strength: Strength is how far whitening goes, from 0 to 1.
  weighted=true: Common words count for more when the transform is fitted.
  weighted=false: All words count alike when the transform is fitted.
  alpha: Alpha is how much longer the vectors of rare words are made; at 0, all have one length.
  components: Components is the number of directions that are removed.
  overlap: 'A control: the share of words that two texts have in common.'
  tfidf: 'A control: shared words, of which the rare ones count for more.'
  length: A control that knows only how long the texts are.
  frequency: A control that knows only how rare the texts' words are.
  control=word-cosine: Only the cosine of the two words, with no corpus.
  phrase-count: A control that knows only how often the corpus has the phrase.
  control=shuffled: The same system, given each text's words in a random order.
  control=random-trees: The same system, given a random tree over each text's words.

# By the column `parser`. The page shows each under the name of its model, where it has one.
parsers:
  spacy: 'A parser: a model of the spaCy library, named by its language, genre, size and version. It cuts a text
    into words, and gives it a dependency tree.'
  stanza: 'A parser: a neural model of the Stanza library. It cuts a text into words, and gives it a dependency or a
    constituency tree.'
  rules-1: 'A parser that needs no model: it cuts a text into words at spaces and punctuation, and gives it no tree.'
  released: 'In place of a parser: the words and trees that come with the dataset.'
  roles: 'In place of a parser: the roles of the words, such as subject and verb, which the dataset gives.'
  other: 'A parser of your own, or a file of trees: it gives each text its words and its tree.'

# What the catalog's short descriptions take as known, by the start of a dataset's name.
datasets:
  def2def: In DEF2DEF, people rated how alike two words are, and the texts are their first definitions in the
    dictionary WordNet. A first definition may be of another sense than the raters meant.
  word2def: WORD2DEF asks whether a dictionary definition is nearer to its own word than to other words.
  sts: 'STS is semantic textual similarity: people rated how alike two sentences are in meaning.'
  sick: SICK holds pairs of simple sentences, which people judged for relatedness and entailment.
