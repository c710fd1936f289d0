"""Words that say nothing about a topic."""

_ENGLISH = """
    a about above across after again against all almost along already also although always am among
    an and another any anyone anything are aren't around as at be because been before behind being
    below beside besides between beyond both but by can can't cannot could couldn't despite did
    didn't do does doesn't doing don't down during each either else enough etc even ever every
    everyone everything few for from further had hadn't has hasn't have haven't having he he'd he'll
    hence her here hers herself him himself his how however i i'd i'll i'm i've if in including
    instead into is isn't it its itself just less many may me might more most much must my myself
    neither never no none nor not nothing now of off often on once only onto or other others our
    ours ourselves out over own per perhaps quite rather said same say says several shall she she'd
    she'll should shouldn't since so some someone something still such than that the their theirs
    them themselves then there therefore these they they'd they'll they're they've this those though
    through throughout thus to too toward towards under unless until up upon us using versus very
    via vs was wasn't we we'd we'll we're we've were weren't what whatever when where whereas
    whether which while who whom whose why will with within without won't would wouldn't yet you
    you'd you'll you're you've your yours yourself
"""
_CONNECTORS = "a an and as at by for from in into of on or over per the to under with without"
_HOMOGRAPHS = "ben bin con den die door era hat hay man men met pour sea sin solo son ton van war"
ENGLISH = frozenset(_ENGLISH.split())
#: Stop words of other languages that are common content words in English.
HOMOGRAPHS = frozenset(_HOMOGRAPHS.split())
#: The stop words that can join the parts of a phrase.
CONNECTORS = frozenset(_CONNECTORS.split())

#: Function words only. Longer lists drop words such as "war", "work" and "state".
_OTHERS = {
    "de": """
        aber alle allem allen aller alles als also am an auch auf aus bei bin bis bist da damit dann
        das dass daß dem den denn der des dich die dies diese diesem diesen dieser dieses dir doch
        dort du durch ein eine einem einen einer eines er es etwas euch für gegen habe haben hat
        hatte hatten hier ich ihm ihn ihnen ihr ihre ihrem ihren ihrer im in ins ist ja jetzt kann
        kein keine können man mehr mein meine mich mir mit muss nach nicht nichts noch nun nur ob
        oder ohne schon sehr sei sein seine seinem seinen seiner sich sie sind so soll sondern über
        um und uns unser unsere unter vom von vor war waren was weil wenn wer werden wie wieder will
        wir wird wo wurde wurden würde zu zum zur zwischen
    """,
    "es": """
        a al algo algunos ante antes aquí así aunque cada como con contra cual cuando de del desde
        donde durante e el él ella ellas ellos en entre era eran es esa ese eso esta está están este
        esto estos fue fueron ha había han hasta hay he la las le les lo los más me mi mí mis mucho
        muy nada ni no nos nosotros nuestra nuestro o otra otras otro otros para pero por porque que
        qué quien se sea ser si sí sido sin sobre solo son su sus también tan te tiene toda todas
        todo todos tu tú un una uno unos y ya yo
    """,
    "fr": """
        à ai ainsi alors après au aussi autre aux avaient avait avant avec avoir avons bien c'est
        car ce cela celle celui ces cet cette chez comme contre d'un d'une dans de depuis des donc
        dont du elle elles en encore entre est et étaient était été être eux fait il ils j'ai je la
        le les leur leurs lui ma mais me même mes moi mon n'est ne ni nos notre nous on ont ou où
        par pas peu peut plus pour qu'elle qu'il qu'on quand que qui s'est sa sans se sera ses si
        son sont sous suis sur ta te toi ton tous tout toute toutes très tu un une vers vos votre
        vous y c' d' j' jusqu' l' lorsqu' m' n' puisqu' qu' quelqu' s' t'
    """,
    "it": """
        a ad agli ai al alla alle allo anche ancora aveva che chi ci come con così cui da dai dal
        dalla degli dei del della delle dello di dopo dove e è ed era erano essere fra fu gli ha
        hanno ho i il in io la le lei lo loro lui ma me mi mia mio molto ne negli nei nel nella
        nelle noi non nostra nostro o ogni per perché più poi può qua quando quel quella quello
        questa questo qui se senza si sia solo sono su sua sue sui sul sulla suo suoi te ti tra tu
        tutti tutto un una uno vi voi all' c' d' dall' dell' l' nell' quell' quest' sull' un'
    """,
    "nl": """
        aan al alle alles als ben bij daar dan dat de deze die dit doch doen door dus een en er geen
        geweest haar had heb hebben heeft hem het hier hij hoe hun iets ik in is ja je kan kon
        kunnen maar me meer men met mij mijn moet na naar niet niets nog nu of om omdat onder ons
        onze ook op over reeds te tegen toch toen tot u uit uw van veel voor want waren was wat we
        wel werd wie wij wil worden wordt zal ze zelf zich zij zijn zo zonder zou
    """,
    "pt": """
        a à ainda ao aos aquela aquele as às até com como da das de dela dele depois do dos e é ela
        elas ele eles em entre era eram essa esse esta está estão este eu foi foram há isso isto já
        lhe mais mas me mesmo meu minha muito na não nas nem no nos nós nossa nosso num numa o onde
        os ou para pela pelas pelo pelos por porque qual quando que quem são se sem ser será seu
        seus só sobre sua suas também te tem têm ter tinha toda todo todos tu um uma você
    """,
}
_JAPANESE = "いう 云う 云ふ 言う こと 事 もの 物 ところ とき 時 ため わけ はず ほう 方 うち よう"
#: What is left of Japanese function words once their parts of speech are gone.
JAPANESE = frozenset(_JAPANESE.split())
LISTS = {"en": ENGLISH} | {name: frozenset(words.split()) for name, words in _OTHERS.items()}


def list_languages(stop_words: frozenset[str]) -> list[str]:
    """Those whose lists lie within `stop_words`, apart from forms with an apostrophe."""
    return [
        name for name, words in LISTS.items() if all("'" in word for word in words - stop_words)
    ]
