def render_page(summary):
    return ""
