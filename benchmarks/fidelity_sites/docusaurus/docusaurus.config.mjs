import rehypeKatex from "rehype-katex";
import remarkMath from "remark-math";

export default {
  title: "Kettle handbook",
  url: "https://kettle.example",
  baseUrl: "/",
  presets: [
    [
      "classic",
      {
        blog: false,
        docs: {
          routeBasePath: "/",
          editUrl: "https://kettle.example/edit/",
          remarkPlugins: [remarkMath],
          rehypePlugins: [rehypeKatex],
        },
      },
    ],
  ],
  themeConfig: {
    navbar: { title: "Kettle handbook" },
    footer: { copyright: "Brewed by the Kettle project" },
  },
};
