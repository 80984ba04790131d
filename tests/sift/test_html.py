import pytest

from tests.sift.samples import output_of


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<H2>Title</h2><p>one\n two</p>three<br>four", "## Title\n\none two\n\nthree\nfour"),
        ("<ul><li>a</li><li><b>b</b> c</ul>d", "- a\n- **b**c\n\nd"),
        ("<table><tr><th>a</th><td>b</td></tr></table>", "| a | b |"),
        ("<pre><code> a\n  b </code></pre><code>c</code>", "```\na\n  b\n```\n\n`c`"),
        ("<a HREF = '/x?a&amp;b>'>go</a> <a>no</a><a href=y z>y</a>", "[go](/x?a&b>) no[y](y)"),
        ('<a href="">empty</a>', "[empty]()"),
        ("<nav>a<form>b</nav>c</form>d</nav>e<svg/>f", "e f"),
        ("a<!-- <p> -->b<!-->c", "a b"),
        ("<body>out<main>in</main></body>", "in"),
        ("<article>one</article><article>two</article>", "one"),
        ("<body>all <main>open</body>", "all open"),
        ("<p>&amp;lt; &copy;&nbsp;x</p>", "< &copy; x"),
        ("<p>a * b</p>", "a *b"),
        ("<p>if a < b it's lost</p>", "if a"),
        ("<script>only</script>", None),
        ("no markup", None),
    ],
)
def test_conversion(html, markdown):
    assert output_of("html", html) == markdown
