"""The regular expressions and the charset of an app's code, against real ICU."""

import json
import random
import sys

import pytest

from tests.android.phone.icu import Icu
from tests.plugin.projects import run_pytest, write

TEXTS = [
    "The café's naïve owner, ÉLODIE, paid $3.50 {twice} [a-b]; x+y=z^2 <b>&amp; ~_|",
    "Привет, МИР! Γειά σου ΚΌΣΜΕ",
    "你好，世界。こんにちは カタカナ 한국어\u3000끝",
    "مرحبا ١٢٣ नमस्ते १२३ สวัสดี",
    "tab\tnbsp\u00a0thin\u2009e\u0301 line\nnext\r\nlast\n",
    "fun 😀 and 𝒳 — “quoted” ½ ²",
]
# Spaces separate the patterns.
PATTERNS = r"""
\w+|\S  \W+  \d+  \D+  \s+  \b\w  \w\b  [\w']+  [^\w\s]  [\w-.]+  [a-zA-Z]+  .  \p{L}+  \p{Lu}  \P{N}+
\p{M}  \p{Punct}  \p{Alpha}+  \p{Lower}+  \p{Upper}  \p{Space}  \p{Alnum}+  \p{Digit}  \p{ASCII}+
\p{Graph}+  \p{Print}+  \p{Cntrl}  \p{Blank}  \p{XDigit}+  \p{javaLowerCase}+  \p{Han}  \p{IsHan}
\p{Latin}+  \P{Cyrillic}+  \p{Script=Greek}+  \p{InCJK_Unified_Ideographs}  \p{InCombiningDiacriticalMarks}+
\p{Letter}+  \p{Uppercase_Letter}  \p{Emoji_Presentation}  \p{Nonsense}  \pL  [[:alpha:]]+
[[:punct:][:space:]]+  [[:^alpha:]]+  [:digit:]  [:,.:]  [:,.]  [^\p{Han}\s]+  [\p{L}&&[^a-m]]+
[\p{L}--[a-m]]+  [\w--\d--[a-f]]+  [[a-z]-[aeiou]]+  [\p{L}&\p{Lu}]  [+--]  [-+]  [a-]  []a]  (?i)élodie
(?i)мир  (?iu)κόσμε  (?i-u)élodie  (?U)\w+  (?i:É)\w  (?m)^\w+$  (?s).+  \R  \h+  \{twice}  \{twice\}
\{\w+[}]  \Q{twice}\E  {twice  a{1,2}  a{,2}  a{1}{2}  a{2  \x{1F600}  \U0001F600  \u00e9  (?<=\s)\w
(?<=\s+)\w  (?<=a.*)e  (?<!\w{1,3})\d  (?<=[+*])y  (?<=\+)y  (?=a)*  \w++  \w+?  (?>a)+  (?<n>\w)\k<n>
(?#note)caf.  (?x)caf.#}  \y  (a  a)  [a  *a  a|*
's|'t|\x20?\p{L}+|\x20?\p{N}+|\x20?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+
"""
PIECES = r"""
a  é  1  \w  \d  \s  \S  .  [a-f]  [^\w]  \p{L}  \p{Han}  [[:upper:]]  (  )  (?:  (?i)  (?=  (?<=  |  *  +
?  {2}  {1,}  }  \b
"""

SOURCES = {
    "pytest.ini": "[pytest]\npyjvm_sources = src\npyjvm_target = executorch:1.3.1",
    "net.pte": "",
    "src/main/java/Text.java": r"""
        import java.util.*;
        import java.util.function.BiFunction;
        import java.util.regex.*;

        public class Text {
          public static int[] spans(String pattern, String text) {
            try {
              return Pattern.compile(pattern).matcher(text).results()
                  .flatMapToInt(each -> Arrays.stream(new int[] {each.start(), each.end()})).toArray();
            } catch (PatternSyntaxException refused) {
              return null;
            }
          }

          public static String everyRoute(String word) {
            BiFunction<String, String, String[]> split = String::split;
            return List.of(
                word.matches("\\w+"), Pattern.matches("\\w+", word), word.replaceAll("\\w", "x"),
                word.replaceFirst("\\W", "x"), word.split("\\W", -1).length,
                split.apply(word + "s", "\\W").length, new Scanner(word).useDelimiter("\\W").next()
            ).toString();
          }

          public static Pattern compile(String pattern, int flags) {
            return Pattern.compile(pattern, flags);
          }

          public static String describe(Pattern pattern) {
            return pattern.pattern() + " " + pattern.flags();
          }

          public static String decode(byte[] bytes) {
            return new String(bytes);
          }

          public static void loadFromTheProject() {
            org.pytorch.executorch.Module.load("net.pte");
          }
        }
        """,
    "src/test/java/DesktopTest.java": r"""
        import java.util.regex.Pattern;

        public class DesktopTest {
          @org.junit.Test
          public void mayUseTheJdksSyntax() {
            Pattern.compile("\\{name}", Pattern.UNICODE_CHARACTER_CLASS);
          }
        }
        """,
    "test_text.py": r"""
        import json, pathlib, pytest
        from pyjvm_torch import jclass

        def test_spans():
            cases = json.loads(pathlib.Path("cases.json").read_text())
            spans = jclass("Text").spans
            found = [spans(*case) for case in cases]
            pathlib.Path("spans.json").write_text(json.dumps([None if s is None else list(s) for s in found]))

        def test_every_route():
            assert jclass("Text").everyRoute("café") == "[true, true, xxxx, café, 1, 1, café]"

        @pytest.mark.parametrize("flag", [128, 256])
        def test_refused_flags(flag):
            with pytest.raises(Exception, match="(CANON_EQ|UNICODE_CHARACTER_CLASS) flag"):
                jclass("Text").compile("a", flag)

        def test_a_pattern_shows_what_the_app_wrote():
            text = jclass("Text")
            assert text.describe(text.compile(r"\p{Han}", 2)) == r"\p{Han} 2"

        def test_the_charset():
            assert jclass("Text").decode("é".encode()) == "é"

        def test_executorch_loads_no_path_of_the_project():
            with pytest.raises(Exception, match="(?s)does not exist.*only this desktop has it"):
                jclass("Text").loadFromTheProject()
        """,
}


def random_patterns(count):
    chance = random.Random(0)
    return ["".join(chance.choices(PIECES.split(), k=chance.randint(1, 5))) for _ in range(count)]


CASES = [(pattern, text) for pattern in PATTERNS.split() for text in TEXTS]
# The JDK also finds an empty match between the halves of a surrogate pair, which the last text has.
CASES += [(pattern, text) for pattern in random_patterns(1000) for text in TEXTS[:3]]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return write(tmp_path_factory.mktemp("regexes"), SOURCES | {"cases.json": json.dumps(CASES)})


@pytest.fixture(scope="module")
def result(project):
    # Up to Java 17, this locale makes the default charset ASCII.
    return run_pytest(project, LC_ALL="C")


def test_the_apps_own_checks_pass(result):
    assert set(result.outcomes.values()) == {"passed"} and len(result.outcomes) == 8, result.text


@pytest.mark.skipif(sys.platform != "linux", reason="The oracle is Robolectric's library for Linux")
def test_matches_and_refusals_are_those_of_icu(project, result, tmp_path):
    icu, spans = Icu(tmp_path), json.loads((project / "spans.json").read_text())
    assert icu.spans(r"\w+", "café x") == [0, 4, 5, 6] and icu.spans("a}", "") is None
    different = {
        case[0]: (case[1], ours) for case, ours in zip(CASES, spans, strict=True) if ours != icu.spans(*case)
    }
    assert different == {}
