"""The scorer was fitted on English. These words count as the English ones that they translate."""

TRANSLATIONS = {
    "comments": """kommentar kommentare leserkommentare commentaire commentaires comentario
        comentarios comentários commento commenti reactie reacties komentarz komentarze
        kommentarer комментарии Комментарии コメント 评论 評論 댓글""",
    "reply": "antworten répondre responder rispondi beantwoorden odpowiedz Ответить 返信 回复",
    "related": """verwandte ähnliche Ähnliche weiterlesen empfehlungen lesetipp similaires
        relacionados relacionadas correlati gerelateerde powiązane Похожие 関連記事 相关文章""",
    "share": "teilen partager partage compartir compartilhar condividi delen udostępnij Поделиться",
    "subscribe": """abonnieren abonnez abonner suscríbete suscribirse assine iscriviti abonneer
        Подписаться""",
    "advertisement": """anzeige werbung publicité publicidad publicidade pubblicità advertentie
        Реклама""",
    "privacy": "datenschutz datenschutzerklärung confidentialité privacidad privacidade",
    "copyright": "impressum urheberrecht",
    "login": "anmelden einloggen registrieren connectez accedi inloggen zaloguj Войти",
    "tags": "schlagwörter schlagworte étiquettes etiquetas tagi",
}
