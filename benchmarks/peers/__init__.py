"""What a competent user would run in segeval's place. None of these imports segeval."""
