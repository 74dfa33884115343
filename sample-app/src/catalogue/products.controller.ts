import { Controller, Get, Param } from '@nestjs/common';
import { firstValueFrom } from 'rxjs';
import { CatalogueService } from './catalogue.service.js';
import type { Product } from './product.js';
import { RecommendationsService } from './recommendations.service.js';

export interface ProductPage extends Product {
  recommendations: Product[];
}

@Controller('products')
export class ProductsController {
  constructor(
    private readonly catalogue: CatalogueService,
    private readonly recommendations: RecommendationsService,
  ) {}

  @Get()
  list(): Promise<Product[]> {
    return this.catalogue.list();
  }

  @Get(':id')
  async page(@Param('id') id: string): Promise<ProductPage> {
    const product = await this.catalogue.find(id);
    return { ...product, recommendations: await firstValueFrom(this.recommendations.forProduct(id)) };
  }
}
