"""The words that turn keywords into a question. They stay in the index, and weigh little.

Published lists are much longer, and hold words that manuals are about, such as "group" and "name".
"""

import re
from collections.abc import Iterable

from scrapix_scrapy.search.analysis import fold

_BY_LANGUAGE = {
    "da": "af at de den der det du en er et for hvad hvor hvordan i jeg kan man med og på til",
    "de": "am auf bei das dem den der des die ein eine einem einen einer eines es für ich im in "
    "ist kann man mein meine meinen mit sich sind tun und von wann warum was welche wenn wer wie "
    "wird wo wurde zu zum zur",
    "en": "a an and are be by can could did do does for from how i in into is it its me much my of "
    "on or s should that the there this to was we what when where which who why will with would "
    "you your",
    "es": "a al como con cual de del donde el en es la las lo los mi para por puedo que se "
    "un una y",
    "fr": "à au aux avec ce comment d dans de des du en est et faire j je l la le les ma mes mon "
    "on où peut pour pourquoi puis qu que quel quelle qui se sur un une",
    "it": "a che come con cosa del della di dove e i il in l la le lo mio per posso si un una",
    "nl": "de een en het hoe ik in is je kan met mijn op te van voor waar waarom wat",
    "pl": "co czy dla do gdzie i jak jest mogę na się to w z",
    "pt": "a as com como da de do e em eu meu na no o onde os para por posso qual que se um uma",
    "ru": "в где для и из как какой ли мне можно на по почему с такое что это я",  # noqa: RUF001
    "sv": "att av den det du en ett för hur i jag kan man med och på till vad var är",
}
UNSPACED_STOP_WORD = re.compile(
    "为什么|怎么办|怎么样|什么是|是什么|如何|怎么|怎样|什么|在哪里|哪里|有哪些|的|吗|呢"
    "|するには|ですか|ますか|とは|어떻게"
)


def stop_words(languages: Iterable[str]) -> set[str]:
    return {word for code in languages for word in fold(_BY_LANGUAGE.get(code, "")).split()}
