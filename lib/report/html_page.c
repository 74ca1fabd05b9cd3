/* What every page has. It fetches nothing, and the browser runs no script but the one below. */
#include "report/html.h"

/* clang-format off */
static const char STYLE[] =
    "body{font:15px/1.45 system-ui,sans-serif;color:#1c2430;background:#fff}"
    "body{max-width:1200px;margin:0 auto;padding:8px 24px}"
    "h1{margin:0;font-size:26px}h2{margin:22px 0 6px;font-size:18px}"
    "h3{margin:18px 0 4px;font-size:15px}p{margin:4px 0}small{color:#566173}"
    "ul{margin:4px 0;padding-left:20px}li,code{font:13px/1.5 ui-monospace,monospace}"
    ".fail,.node-fail,.missing{--c:#d0172b}.warn{--c:#c77700}.pass{--c:#1d8348}"
    "h1,article b,.list b{color:var(--c,#566173)}"
    "header,article{border-left:6px solid var(--c,#8793a3);background:#f5f7fa}"
    "header,article{padding:10px 16px;margin:10px 0;overflow-wrap:anywhere}"
    "header p{max-height:4.5em;overflow:auto}"
    "table{border-collapse:collapse;font-size:13px}td.fail{background:#f9d3d7}"
    "td,th{border:1px solid #d5dae1;padding:2px 8px;text-align:right}"
    /* Long tables, which are laid out only once they come into sight. */
    ".scroll{overflow-x:auto;content-visibility:auto;contain-intrinsic-size:auto 600px}"
    ".list{font-size:12px;line-height:1.25;min-width:100%}.list small{display:block;font-size:10px}"
    ".list td,.list th{text-align:left;padding:2px 5px;vertical-align:top}.list .n{text-align:right}"
    ".list td{white-space:nowrap}.list td.w{white-space:normal}.list th{background:#f5f7fa}"
    ".list tr.fail,.list tr.missing{background:#f9d3d7}.list tr.node-fail{background:#fdecee}"
    ".list tr.warn{background:#fdeed3}"
    ".list button{all:unset;cursor:pointer;display:block;width:100%}"
    ".list button:focus-visible{outline:2px solid #1c2430}"
    "[aria-sort=ascending] button:before{content:'\\25b2'}"
    "[aria-sort=descending] button:before{content:'\\25bc'}"
    ".paper{display:none}"
    "@page{size:landscape;margin:12mm}"
    "@media print{*{print-color-adjust:exact;-webkit-print-color-adjust:exact}"
    "body{max-width:none;padding:0;font-size:12px}li,code{font-size:11px}"
    "header p{max-height:none}.scroll{overflow:visible;content-visibility:visible}"
    ".list{font-size:8px}.list small{font-size:7px}.list td,.list th{padding:1px 3px}"
    ".list td{white-space:normal}h2,h3,h2+p{break-after:avoid}"
    "article,tr,svg,.paper,p+table{break-inside:avoid}"
    ".list button{display:contents}.paper{display:block}.screen{display:none}}";

/* A click on a heading sorts its table; empty cells stay last. SCRIPT_DIGEST is its SHA-256. */
static const char SCRIPT[] =
    "document.addEventListener('click',e=>{"
    "const th=e.target.closest('.list th');if(!th)return;"
    "const body=th.closest('table').tBodies[0],up=th.getAttribute('aria-sort')!='ascending',"
    "words=new Intl.Collator('en',{numeric:true}),numeric=th.classList.contains('n');"
    "for(const other of th.parentNode.cells)other.removeAttribute('aria-sort');"
    "th.setAttribute('aria-sort',up?'ascending':'descending');"
    "const rows=[...body.rows].map(row=>{const cell=row.cells[th.cellIndex],"
    "first=cell.firstChild;return[cell.dataset.k||(first?first.textContent:''),row]});"
    "rows.sort(([a],[b])=>!a||!b?!a-!b:(up?1:-1)*(numeric?a-b:words.compare(a,b)));"
    "body.textContent='';for(const[,row]of rows)body.append(row)})";
#define SCRIPT_DIGEST "o4Tw+coipY8F/V58feYKSRhiSQdtfHH6Tqo7gqsAYVE="
/* clang-format on */

const char *html_text(const char *text)
{
    text = printable(either(text, ""));
    if (!strpbrk(text, "<>&\"'"))
        return text;
    Builder escaped;
    builder_open(&escaped);
    for (; *text; text++)
        fprintf(escaped.stream, strchr("<>&\"'", *text) ? "&#%d;" : "%c", *text);
    return builder_close(&escaped);
}

void html_begin(FILE *out, const char *title, const char *own_style)
{
    fprintf(out,
            "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8><meta name=viewport "
            "content='width=device-width'>\n"
            "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src "
            "'unsafe-inline'; script-src 'sha256-" SCRIPT_DIGEST "'\">\n"
            "<title>%s</title><style>%s%s</style>\n<script>%s</script>\n",
            html_text(title), STYLE, own_style, SCRIPT);
}

void html_list_begin(FILE *out, Texts headings)
{
    fputs("<div class=scroll><table class=list><thead><tr>", out);
    EACH (heading, headings) {
        Texts lines = split(heading + (*heading == '>'), "\n");
        fprintf(out, "<th%s><button>%s<small>%s</small></button>",
                *heading == '>' ? " class=n" : "", html_text(lines.at[0]),
                html_text(lines.count > 1 ? lines.at[1] : NULL));
    }
    fputs("<tbody>\n", out);
}

void html_list_end(FILE *out)
{
    fputs("</table></div>\n", out);
}

void html_cell(FILE *out, const char *class, const char *text, const char *beneath)
{
    fprintf(out, "<td%s%s>%s", class ? " class=" : "", either(class, ""), html_text(text));
    if (text && beneath)
        fprintf(out, "<small>%s</small>", html_text(beneath));
}
