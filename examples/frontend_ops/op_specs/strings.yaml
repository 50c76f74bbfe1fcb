string_eq: &comparison
  doc: |
    Whether two strings are equal.

    >>> string_eq("ab", "ab")
    True
  args:
    x: str
    y: str
  returns:
    output: bool
  numpy: output = x == y

string_lt:
  <<: *comparison
  doc: |
    Whether `x` sorts before `y`, by code points.

    >>> string_lt("ab", "b")
    True
  numpy: output = x < y

string_gt:
  <<: *comparison
  doc: |
    Whether `x` sorts after `y`, by code points.

    >>> string_gt("a", "B")
    True
  numpy: output = x > y

string_le:
  <<: *comparison
  doc: |
    Whether `x` sorts before `y` or equals it, by code points.

    >>> string_le("ab", "ab")
    True
  numpy: output = x <= y

string_ge:
  <<: *comparison
  doc: |
    Whether `x` sorts after `y` or equals it, by code points.

    >>> string_ge("a", "ab")
    False
  numpy: output = x >= y

string_in:
  <<: *comparison
  doc: |
    Whether `x` occurs in `y`.

    >>> string_in("or", "word")
    True
  numpy: output = x in y

string_concat:
  <<: *comparison
  doc: |
    `x`, followed by `y`.

    >>> string_concat("op", "gen")
    'opgen'
  returns:
    output: str
  numpy: output = x + y

string_not:
  doc: |
    Whether a string is empty.

    >>> string_not("")
    True
  args:
    x: str
  returns:
    output: bool
  numpy: output = not x

string_mul:
  doc: |
    A string, repeated. A count below 1 gives the empty string.

    >>> string_mul("ab", 2)
    'abab'
  args:
    x: str
    count: int
  returns:
    output: str
  numpy: output = x * count

string_get_item:
  doc: |
    The character at an index, which counts from the end if it is negative.

    >>> string_get_item("word", -1)
    'd'
  args:
    x: str
    index: int
  returns:
    output: str
  numpy: output = x[index]

string_upper: &recasing
  doc: |
    A string in upper case.

    >>> string_upper("Word")
    'WORD'
  args:
    x: str
  returns:
    output: str
  numpy: output = x.upper()

string_lower:
  <<: *recasing
  doc: |
    A string in lower case.

    >>> string_lower("Word")
    'word'
  numpy: output = x.lower()
